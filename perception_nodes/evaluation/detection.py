"""Running a detector over one input, and writing what it finds."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import PerceptionError
from perception_nodes.evaluation.inputs import Input, open_input, open_pictures
from perception_nodes.evaluation.survey import CameraOptions, Report, Survey
from perception_nodes.io.bags import PartialError
from perception_nodes.io.output_folder import RESULTS, OutputFolder, finished_run, output_folder
from perception_nodes.io.picture_writer import Write, picture_writer
from perception_nodes.io.progress import progress
from perception_nodes.tasks import TASKS, AnyDetector


@dataclass(frozen=True)
class DetectionJob:
    """It may run on another machine, so it is plain data."""

    task: str
    settings: dict[str, Any]
    paths: list[Path]  # This is one input, or several picture files.
    out: Path
    topic: str | None = None
    sequence: bool = False
    images: bool = True
    video: bool = False
    camera: CameraOptions = field(default_factory=CameraOptions)
    spare_core: bool = False  # If so, pictures are saved on it.
    fingerprint: str = ""  # A job that has one is skipped if `out` holds its results.


@dataclass
class Detected:
    """How a job went."""

    frames: int = 0
    bad_frames: int = 0
    first_fault: str = ""  # This is why the first bad frame is bad.
    partial: str = ""  # This says why the input could not be read whole.
    metres_warning: str = ""  # This says why frames got no metres, or doubtful ones.
    earlier: bool = False  # If so, an earlier run did the work.


def detect(job: DetectionJob, on_result: Callable[[], None] = lambda: None) -> Detected:
    earlier = finished_run(job.out) if job.fingerprint else {}
    if earlier and earlier["fingerprint"] == job.fingerprint:
        return Detected(**earlier["detected"] | {"earlier": True})
    several = len(job.paths) > 1
    source = open_pictures(job.paths, job.sequence) if several else open_input(job.paths[0], job.topic, job.sequence)
    detector = TASKS[job.task].detector(**job.settings)
    with output_folder(job.out, detector.result_type.maps) as folder:
        _refuse_to_replace_inputs(job, folder, detector.result_type.maps)
        detected = _write_frames(job, source, detector, folder, on_result)
        all_bad = detected.bad_frames == detected.frames
        # Input that yields nothing must not cost the user an earlier run's results.
        if not all_bad or (detected.frames and not (job.out / RESULTS).exists()):
            folder.commit({} if all_bad else {"fingerprint": job.fingerprint, "detected": asdict(detected)})
    if all_bad:
        raise PerceptionError(detected.partial or detected.first_fault or f"{job.paths[0]}: has no frames")
    return detected


def _refuse_to_replace_inputs(job: DetectionJob, folder: OutputFolder, maps: tuple[str, ...]) -> None:
    written = [(job.out / name).resolve() for name in (*maps, "overlay") if job.images]
    for path in {path if len(job.paths) == 1 else path.parent for path in job.paths}:
        if (path if path.is_dir() else path.parent).resolve() in written or folder.holds(path):
            raise PerceptionError(f"{path}: what is written to {job.out} would replace this input")


def _write_frames(
    job: DetectionJob, source: Input, detector: AnyDetector, folder: OutputFolder, on_result: Callable[[], None]
) -> Detected:
    detected, survey = Detected(), Survey(detector, job.paths[0], source.topic, job.camera)
    with (
        folder.draft(RESULTS).open("w", encoding="utf-8") as lines,
        picture_writer(folder, source.rate, job.spare_core) as write,
    ):
        try:
            for frame in progress(source.frames, source.count, f"detecting {job.paths[0].name}"):
                image, report = survey(frame.decode, frame.seconds)
                result = report.result
                print(json.dumps({"frame": frame.name, **report.to_json()}), file=lines)
                detected.frames += 1
                if image is None:
                    detected.bad_frames += 1
                    fault = result.reason if frame.name in result.reason else f"{job.paths[0]}: {result.reason}"
                    detected.first_fault = detected.first_fault or fault
                else:
                    if detected.frames == detected.bad_frames + 1:  # Only now is there something to write.
                        folder.check(RESULTS)
                    if job.images or job.video:
                        _write_pictures(job, frame.name, image, report, write)
                on_result()
        except PartialError as error:
            detected.partial = str(error)
    detected.metres_warning = survey.warning
    return detected


def _write_pictures(job: DetectionJob, name: str, image: Image, report: Report, write: Write) -> None:
    overlay, pictures = report.overlay(image), {}
    if job.images:
        pictures = {f"{kind}/{name}.png": report.map(kind) for kind in report.result.maps}
        pictures[f"overlay/{name}.jpg"] = overlay
    write(pictures, overlay if job.video else None)
