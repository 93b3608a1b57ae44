"""The teacher, the large model, and `adapt`. They download DINOv2 once."""

import json
import shutil
from functools import cache

import cv2
import numpy as np
import pytest
import torch

from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY
from perception_nodes.core.images import read_image
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.core.model_file import default_model
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.paint import paste
from perception_nodes.data.synthetic.props import person
from perception_nodes.tasks import TASKS
from perception_nodes.teacher import DINO, adaptation, large_model, rounds, trial
from perception_nodes.teacher.labelling import Teacher
from perception_nodes.teacher.subjects import SUBJECTS
from perception_nodes.teacher.trial import Counts
from perception_nodes.training import run
from perception_nodes.training.loop import Schedule, Trainer

from helpers import detector, read_jsonl, scene

teacher = cache(Teacher)


@pytest.fixture(autouse=True)
def one_teacher(monkeypatch):
    monkeypatch.setattr(large_model, "Teacher", teacher)


def obstructed(task):
    """A clear scene with somebody in the far half of its safe area, and the pixels that they cover."""
    image, _ = scene(task)
    rows, columns = np.nonzero(polygon_mask(detector(task)(image).safe_area, (640, 360)))
    row = round(np.percentile(rows, 25))
    return image, paste(image, person(np.random.default_rng(0)), (columns[rows == row].mean(), row), 70)


def test_the_teacher_tells_ground_sky_and_what_stands_in_real_streets(data):
    folder, agreed = data / "edges/camvid", np.zeros((3, 2))
    for line in read_jsonl(folder / "test.jsonl")[::40]:
        truth = read_image(folder / line["space"], cv2.IMREAD_GRAYSCALE)
        lesson = teacher(DINO)(read_image(folder / line["file"]))
        found = cv2.resize(lesson.classes, truth.shape[::-1]).argmax(2)
        agreed += [[(found[truth == kind] == kind).sum(), (truth == kind).sum()] for kind in (OBSTACLE, SKY, GROUND)]
        assert lesson.log_nearness[-8:].mean() > lesson.log_nearness[len(lesson.log_nearness) // 2].mean() + 0.5
    assert (agreed[:, 0] / agreed[:, 1] > (0.93, 0.8, 0.93)).all()


def test_what_stands_in_the_way_stays_an_obstacle_in_the_label(task):
    image, covered = obstructed(task)
    result, lesson = large_model.TaughtDetector(task, {}, DINO)(image)
    assert len(result.safe_area)
    assert not (polygon_mask(result.safe_area, result.size) & covered).any()
    label = SUBJECTS[task].label(result, lesson)
    assert (label.space[covered] == OBSTACLE).mean() > 0.6
    assert all(np.isfinite(target).all() for target in TASKS[task].offline().targets(label, covered | True).values())


def test_the_large_model_is_a_model_like_any_other(tmp_path, perception):
    model, (image, _) = tmp_path / "large.onnx", obstructed("rail")
    assert perception("teacher", "rail", "--out", model)[0] == 0
    found = TASKS["rail"].detector(model=model)(image)
    expected, _ = large_model.TaughtDetector("rail", {}, DINO)(image)
    assert found.limit.cause == "obstacle"
    first, second = (polygon_mask(each.safe_area, each.size) for each in (found, expected))
    assert (first & second).sum() > 0.9 * (first | second).sum()
    status, error = perception("train", "rail", "--start", model, "--out", tmp_path / "tuned.onnx")
    assert status == 2
    assert "holds the teacher" in error


def test_a_missing_copy_of_dinov2_names_the_cure(tmp_path, perception):
    status, error = perception("teacher", "rail", "--dino", tmp_path, "--out", tmp_path / "large.onnx")
    assert status == 2
    assert f"hf download {DINO}" in error


def test_extract_draws_the_teachers_obstacles(tmp_path, perception):
    image, covered = obstructed("rail")
    cv2.imwrite(str(tmp_path / "frame.png"), image)
    assert perception("extract", "rail", tmp_path / "frame.png", "--out", tmp_path / "out")[0] == 0
    shapes = json.loads(next(tmp_path.glob("out/*.json")).read_text())["shapes"]
    drawn = [polygon_mask(np.array(shape["points"]), (640, 360)) for shape in shapes if shape["label"] == "obstacle"]
    assert max(covered[mask].mean() for mask in drawn) > 0.5


@pytest.mark.parametrize(
    ("after", "rose"),
    [(Counts(pasted_overrun=2), False), (Counts(pasted_overrun=3), True), (Counts(real_overrun=1), True)],
)
def test_any_more_overruns_count(after, rose):
    assert adaptation.Outcome(Counts(pasted_overrun=2, false_stops=9), after).overruns_rose == rose


def test_adapt_resumes_and_keeps_a_model_only_if_it_is_no_worse(tmp_path, perception, monkeypatch):
    (frames := tmp_path / "frames").mkdir()
    for number in range(8):
        cv2.imwrite(str(frames / f"{number}.png"), scene("rail", time=number / 10)[0])
    model = tmp_path / "mine.onnx"
    command = "adapt", "rail", frames, "--steps", 1, "--out", model
    update, trained_on = Trainer._descend, []

    def interrupt(self):
        raise KeyboardInterrupt

    def export(network, card, path, pictures):
        # Exporting is slow and tested elsewhere.
        trained_on.append(len(read_jsonl(path.with_name("relabelled.jsonl" if trained_on else "labels.jsonl"))))
        path.write_bytes(default_model("rail").read_bytes())

    monkeypatch.setattr(large_model, "WIDE_GRID", (20, 12))
    monkeypatch.setattr(trial, "PASTED", 6)
    monkeypatch.setattr(run, "export", export)
    monkeypatch.setattr(Trainer, "_descend", interrupt)
    assert perception(*command)[0] == 130
    (work,) = tmp_path.glob("mine.onnx.*")
    shutil.copytree(work, tmp_path / "saved")

    monkeypatch.setattr(Trainer, "_descend", update)
    monkeypatch.setattr(adaptation, "TaughtDetector", None)  # The labels are there, and must not be made again.
    assert perception(*command) == (0, "")
    assert trained_on == [6, 6]  # Two of the eight stretches are held out.
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "mine.onnx", "saved"]

    # This time the new model stops for nothing.
    model.write_text("an earlier model")
    (tmp_path / "saved").rename(work)
    (work / "adapted.onnx").write_bytes(default_model("rail").read_bytes())
    try_model, tried, biases = adaptation.try_model, [], []

    def try_reckless(found, *rest):
        if tried:
            found.backend = Blind(found.backend)
        tried.append(found)
        return try_model(found, *rest)

    def export_careful(network, card, path, pictures):
        biases.append(network.sharpen.bias[2].item())
        path.write_bytes(default_model("rail").read_bytes())

    monkeypatch.setattr(adaptation, "export", export_careful)
    monkeypatch.setattr(adaptation, "try_model", try_reckless)
    status, error = perception(*command)
    assert status == 1
    assert "overruns rose" in error
    assert model.read_text() == "an earlier model"
    assert len(biases) == 4
    assert (np.diff(biases) > 0.4).all()


def test_the_second_round_has_new_labels_only_where_the_old_model_found_no_way(tmp_path, monkeypatch):
    image, label = scene("rail")
    label_type, rounds_of_frames = type(label), []
    unlabelled = label_type(label.space, [], all_tracks=False, ego_known=False)
    write_labels(tmp_path / "labels.jsonl", [(image, unlabelled), (scene("lanes")[0], unlabelled)])

    def train(network, card, data, schedule, out, seed=0):
        rounds_of_frames.append((schedule.steps, [frame.load()[1].space.tobytes() for frame in data.sets[0]]))
        out.write_bytes(default_model("rail").read_bytes())

    monkeypatch.setattr(large_model, "WIDE_GRID", (20, 12))
    monkeypatch.setattr(rounds, "train", train)
    data, schedule = run.Data([read_labels(tmp_path / "labels.jsonl", label_type)], 0), Schedule(1, 9, 2, 0, 0, "cpu")
    rounds.learn_in_two_rounds("rail", default_model("rail"), data, schedule, tmp_path / "adapted.onnx", DINO)
    (first_steps, before), (second_steps, after) = rounds_of_frames
    assert (first_steps, second_steps) == (3, 6)
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False]


@pytest.mark.parametrize(("stops", "overruns", "objection"), [(8, 4, ""), (9, 3, "stops more"), (2, 5, "overruns")])
def test_adapt_objects_to_more_stops_as_well_as_to_more_overruns(stops, overruns, objection):
    outcome = adaptation.Outcome(*(trial.Counts(stops=s, pasted_overrun=o) for s, o in ((8, 4), (stops, overruns))))
    assert objection in outcome.objection
    assert bool(objection) == bool(outcome.objection)


def test_the_obstacle_bias_raises_the_obstacle_score(task):
    network, card = run.starting_point(task, "shipped")
    image = torch.tensor(scene(task, size=card.preprocessing.size)[0])[None]
    output, channel = {"lanes": ("scores", 2), "edges": ("space", OBSTACLE), "rail": ("route", 2)}[task]
    name, index = SUBJECTS[task].obstacle_bias
    with torch.no_grad():
        before = network(image)[network.outputs.index(output)][0, channel]
        network.state_dict()[name][index] += 1
        after = network(image)[network.outputs.index(output)][0, channel]
    assert (after >= before).all()
    assert after.mean() > before.mean()


class Blind:
    """A back end that sees no obstacle."""

    def __init__(self, backend):
        self.backend, self.card = backend, backend.card

    def __call__(self, image):
        outputs = self.backend(image)
        outputs["route"][2] = 0
        return outputs
