"""Fitting a model to a camera from recordings without labels."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from perception_nodes.core.arrays import OBSTACLE, Image, size_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import resize
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.core.model_file import read_model
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.labels import Label
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.evaluation.selection import Survey, checksum, in_turn, interest
from perception_nodes.tasks import TASKS
from perception_nodes.teacher.large_model import TaughtDetector
from perception_nodes.teacher.network import CREDIT
from perception_nodes.teacher.rounds import learn_in_two_rounds
from perception_nodes.teacher.subjects import SUBJECTS
from perception_nodes.teacher.trial import Counts, save_case, try_model
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, load_model
from perception_nodes.training.samples import Samples

STRETCHES = 8  # Each recording is cut into this many.
HELD_OUT = (2, 6)  # These stretches are never trained on.
MIN_FRAMES = 8
# These are added to the logit of the obstacle score in turn, until overruns do not rise.
CAUTIONS = (0.5, 1.0, 1.6, 2.4)
RENDERED_SHARE = 0.35  # Rendered scenes keep alive what the recordings lack, such as switches and lane changes.


@dataclass(frozen=True)
class Outcome:
    before: Counts
    after: Counts

    @property
    def overruns_rose(self) -> bool:
        before, after = self.before, self.after
        return after.pasted_overrun > before.pasted_overrun or after.real_overrun > before.real_overrun

    @property
    def objection(self) -> str:
        """Why the new model is worse than the old one. It is empty if it is not."""
        if self.overruns_rose:
            return "overruns rose"
        return "the new model stops more often" if self.after.stops > self.before.stops else ""


@dataclass(frozen=True)
class Adaptation:
    task: str
    start: Path  # This is the model file to begin with.
    surveys: list[Survey]
    frames: int  # Up to this many of each recording are trained on.
    dino: str

    def run(self, schedule: Schedule, out: Path) -> Outcome:
        """Write `out`, unless it would be worse. The same call resumes an interrupted run."""
        card = load_model(self.task, self.start)[1]
        interests, digest = self._look()
        work = out.with_name(
            f"{out.name}.adapting-{hashlib.sha256((digest + repr(schedule)).encode()).hexdigest()[:8]}"
        )
        labels, adapted = work / "labels.jsonl", work / "adapted.onnx"
        if not labels.exists():
            write_labels(labels, self._label(interests, work), ".jpg")
        photos = work / "labels/images"  # They give the rendered scenes and the obstacles this camera's colours.
        before = self._try(self.start, work, photos)
        if not before.pasted:
            shutil.rmtree(work)
            raise PerceptionError(
                "the teacher finds no safe area in the held-out frames, so no new model could be checked; "
                "label some frames with `perception extract`, and run `perception train`"
            )
        frames = read_labels(labels, TASKS[self.task].offline().label_type)
        names = [f"{survey.path.resolve().name}, model-labelled" for survey in self.surveys]
        # The recordings have this camera's own shadows and stains. Drawn ones would teach it to overlook rocks too.
        data = Data([frames], RENDERED_SHARE, None, photos, [*names, CREDIT], decoys=False)
        if not adapted.exists():
            learn_in_two_rounds(self.task, self.start, data, schedule, adapted, self.dino)
        outcome = Outcome(before, self._try(adapted, work, photos))
        # A model that stops for nothing also stops before obstacles, so curing that alone can add overruns.
        for caution in CAUTIONS:
            if outcome.overruns_rose:
                adapted = work / "careful.onnx"
                make_careful(self.task, work / "adapted.onnx", caution, adapted, data.samples(card, 0).pictures())
                outcome = Outcome(before, self._try(adapted, work, photos))
        if not outcome.objection:
            adapted.replace(out)
        shutil.rmtree(work)
        return outcome

    def _look(self) -> tuple[list[dict[int, float]], str]:
        """Each recording's candidates with their interest, and a text that changes with them or with the model."""
        if (count := sum(len(survey.candidates) for survey in self.surveys)) < MIN_FRAMES:
            raise PerceptionError(f"the input has only {count} usable frames that differ; it takes {MIN_FRAMES}")
        detector, digest = TASKS[self.task].detector(model=self.start), hashlib.sha256(read_model(self.start))
        interests = [dict.fromkeys(survey.candidates, 0.0) for survey in self.surveys]
        for survey, found in zip(self.surveys, interests, strict=True):
            for number, image in survey.pictures(found, "choosing"):
                found[number] = interest(detector(_working_copy(image)))
                digest.update(checksum(image).encode())
        return interests, f"{digest.hexdigest()} {self.frames}"

    def _label(self, interests: list[dict[int, float]], work: Path) -> Iterator[tuple[Image, Label]]:
        """The frames to train on. Those of the held-out stretches are saved for the trial."""
        teacher = TaughtDetector(self.task, {"model": self.start}, self.dino)
        for index, (survey, found) in enumerate(zip(self.surveys, interests, strict=True)):
            # Stretches hold equally many candidates, so a long stop does not fill one.
            stretch = {number: STRETCHES * place // len(found) for place, number in enumerate(sorted(found))}
            # The trial takes frames by variety alone, or it would count more stops than the recording has.
            held = [number for number in found if stretch[number] in HELD_OUT][: max(1, self.frames // 2)]
            kept = in_turn({number: value for number, value in found.items() if stretch[number] not in HELD_OUT})
            for number, picture in survey.pictures([*held, *kept[: self.frames]], "labelling"):
                result, lesson = teacher(image := _working_copy(picture))
                if number in held:
                    clear, standing = polygon_mask(result.safe_area, result.size), lesson.space(result.size) == OBSTACLE
                    save_case(work / f"{index}_{number}.npz", image, clear, standing)
                else:
                    yield image, SUBJECTS[self.task].label(result, lesson)

    def _try(self, model: Path, work: Path, photos: Path) -> Counts:
        cases, detector = sorted(work.glob("*.npz")), TASKS[self.task].detector(model=model)
        return try_model(detector, cases, Assets(photos), SUBJECTS[self.task].way_metres)


def make_careful(task: str, model: Path, caution: float, out: Path, pictures: Iterable[Image] | None = None) -> None:
    """Write a model whose obstacle score has `caution` added to its logit."""
    network, card = load_model(task, model)
    SUBJECTS[task].raise_obstacle_score(network, caution)
    export(network, card, out, pictures)


def _working_copy(image: Image) -> Image:
    width, height = size_of(image)
    scale = min(1, Samples.working_width / width)
    return resize(image, (round(width * scale), max(1, round(height * scale))))
