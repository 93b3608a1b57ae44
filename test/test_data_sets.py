"""Public data sets, laid out as they are distributed."""

import gzip
import json
import pickle
import shutil
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.arrays import OBSTACLE
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import write_image
from perception_nodes.core.labels import write_labels
from perception_nodes.data.warp import AffineWarp
from perception_nodes.evaluation.outputs import output_of
from perception_nodes.rail import metrics
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.model.switch_targets import sample
from perception_nodes.rail.model.targets import targets
from perception_nodes.rail.result import RailResult, Switch

from helpers import read_jsonl, scene

PICTURE = np.zeros((60, 100, 3), np.uint8)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def test_sequences_of_a_label_file(tmp_path):
    fields = [{}, {}, {"stamp": 0}, {"stamp": 10**9}, {"stamp": 3 * 10**9}, {"group": "x"}, {"group": "x"}]
    write(tmp_path / "a.jsonl", "\n".join(json.dumps({"file": f"{n}.png", **f}) for n, f in enumerate(fields)))
    sequences = [frame.sequence for frame in labelled_frames("rail", tmp_path / "a.jsonl")]
    assert [sequences.index(name) for name in sequences] == [0, 1, 2, 2, 4, 5, 5]


def test_tusimple(tmp_path):
    def line(name):
        return {"lanes": [[-2, 40, 30]], "h_samples": [10, 30, 50], "raw_file": f"clips/{name}/20.jpg"}

    for part, name in (("train", "0313-1/60"), ("train", "0531/14"), ("test", "0530/99")):
        write_image(tmp_path / f"{part}_set/clips/{name}/20.jpg", PICTURE)
        write(
            tmp_path / (f"train_set/label_data_{name[:4]}.json" if part == "train" else "test_label.json"), line(name)
        )
    frames = labelled_frames("lanes", tmp_path / "train_set") + labelled_frames("lanes", tmp_path / "test_label.json")
    assert [frame.sequence for frame in frames] == ["clips/0313-1/60", "clips/0531/14", "clips/0530/99"]
    assert [frame.load()[1].lines[0].tolist() for frame in frames] == [[[30, 50], [40, 30]]] * 3
    write(tmp_path / "test_set/test_tasks_0627.json", line("0530/99") | {"lanes": [], "run_time": 1000})
    with pytest.raises(PerceptionError, match="holds no labels"):
        labelled_frames("lanes", tmp_path / "test_set/test_tasks_0627.json")


def test_culane(tmp_path):
    names = [
        f"driver_23_30frame/{clip}.MP4/{frame}" for clip, frame in (("a", "00000"), ("a", "00030"), ("b", "00000"))
    ]
    for name, text in zip(names, ["-20.5 50 19.5 40 \n60 50 55 40 50 30 \n", "", "1 2 3 4\n5 6 7\n"], strict=True):
        write_image(tmp_path / f"{name}.jpg", PICTURE)
        write(tmp_path / f"{name}.lines.txt", text)
    write(tmp_path / "list/train_gt.txt", "".join(f"/{n}.jpg /laneseg_label_w16/{n}.png 0 1 1 0\n" for n in names))
    write(tmp_path / "list/test_split/test0_normal.txt", "".join(f"{name.upper()}.jpg\r\n" for name in names))
    for path in ("list/train_gt.txt", "list/test_split/test0_normal.txt", "driver_23_30frame"):
        first, second, third = pickle.loads(pickle.dumps(labelled_frames("lanes", tmp_path / path)))  # as for workers
        assert first.sequence == second.sequence != third.sequence
        assert [line.tolist() for line in first.load()[1].lines] == [
            [[-20.5, 50], [19.5, 40]],
            [[60, 50], [55, 40], [50, 30]],
        ]
        assert second.load()[1].lines == []
        with pytest.raises(PerceptionError, match=r"^\S*00000\.lines\.txt:2: expected pairs"):
            third.load()
    with pytest.raises(PerceptionError, match="name one of CULane's lists"):
        labelled_frames("lanes", tmp_path)


def test_bsds500(data, tmp_path):
    listed, root = labelled_frames("edges", data / "edges/bsds500/test.jsonl")[:2], tmp_path / "BSR/BSDS500/data"
    for frame in listed:
        for folder, file in (("images", frame.path), ("groundTruth", frame.source.parent / frame.record["edges"])):
            write(root / folder / "test/Thumbs.db", "")
            shutil.copy(file, root / folder / "test")
    for folder in ("images", "groundTruth"):
        for found, frame in zip(labelled_frames("edges", root / folder / "test"), listed, strict=True):
            np.testing.assert_equal(found.load()[1].annotators, frame.load()[1].annotators)
    with pytest.raises(PerceptionError, match="name one of BSDS500's splits"):
        labelled_frames("edges", tmp_path / "BSR")


def test_labels4rails(data, tmp_path):
    with gzip.open(data / "rail/l4r/layouts.jsonl.gz") as lines:
        annotations = [json.loads(line) for line in islice(lines, 0, None, 50)]
    for annotation in annotations:
        write(tmp_path / f"nlb/annotations/{annotation['name']}.json", annotation)
        write_image(tmp_path / f"nlb/images/{annotation['name']}.jpg", PICTURE)
    frames = {frame.path.stem: frame for frame in labelled_frames("rail", tmp_path / "nlb")}
    assert len(frames) == len(annotations) == len(labelled_frames("rail", tmp_path)) > 80
    for annotation in annotations:
        label = frames[annotation["name"]].load()[1]
        ego = [track for track in annotation["tracks"].values() if track["relative position"] == "ego"]
        assert label.ego_known == bool(ego)
        for track in ego:
            assert label.ego.left[0, 1] > label.ego.left[-1, 1]
            for mark in track["left rail"]["points"]:
                assert np.abs(label.ego.left - (mark["x"], mark["y"])).sum(axis=1).min() < 1e-6


@pytest.fixture
def railsem19(tmp_path):
    """A rendered scene in that layout, with a person in the corner."""
    image, label = scene("rail", size=(448, 256))
    rails, tracks = label.shares()
    values = np.where(rails >= 0.5, 17, np.where(tracks >= 0.5, 12, 8)).astype(np.uint8)
    values[200:] = np.select([values[200:] == 17, values[200:] == 12], [18, 3], 15)
    values[:5, :5] = 11
    root = tmp_path / "rs19_val"
    write_image(root / "jpgs/rs19_val/rs00000.jpg", image)
    write_image(root / "uint8/rs19_val/rs00000.png", values)
    objects = [{"label": "rail", "polyline-pair": [t.right[::-1].tolist(), t.left.tolist()]} for t in label.tracks]
    objects += [{"label": "switch-left", "boundingbox": [1, 2, 3, 4]}, {"label": "rail", "polyline": [[1, 2], [3, 4]]}]
    write(root / "jsons/rs19_val/rs00000.json", {"frame": "rs00000", "objects": objects})
    return root, label


def test_railsem19(railsem19, tmp_path):
    root, truth = railsem19
    for path in (tmp_path, root, root / "jpgs/rs19_val", root / "jsons/rs19_val"):
        ((image, label),) = (frame.load() for frame in labelled_frames("rail", path))
    np.testing.assert_equal(label.shares(), [share >= 0.5 for share in truth.shares()])
    np.testing.assert_equal([track.left for track in label.tracks], [track.left for track in truth.tracks])
    assert (label.space == OBSTACLE).sum() == 25
    mirrored = label.warped(AffineWarp(np.array([[-1.0, 0, 447], [0, 1, 0]]), label.size))
    np.testing.assert_equal(mirrored.shares()[0], label.shares()[0][:, ::-1])
    write_labels(tmp_path / "copy.jsonl", [(image, label)])
    np.testing.assert_equal(labelled_frames("rail", tmp_path / "copy.jsonl")[0].load()[1].classes, label.classes)
    assert read_jsonl(tmp_path / "copy.jsonl")[0]["ego_known"] is False


def test_railsem19_teaches_and_scores_no_ego_track(railsem19, perception, tmp_path):
    label = labelled_frames("rail", railsem19[0])[0].load()[1]
    taught = targets(label, np.ones(label.space.shape, bool))
    assert taught["class_weight"].all()
    assert not taught["route_weight"].any()
    assert perception("evaluate", "rail", railsem19[0], "--out", tmp_path / "out")[0] == 0
    scores = json.loads((tmp_path / "out/metrics.json").read_text())["scores"]
    assert set(scores) == {"rail_iou", "track_iou", "mask_miou"}
    assert scores["mask_miou"] > 0.5


def test_labels4rails_switch_boxes_agree_with_its_rails(data, tmp_path):
    with gzip.open(data / "rail/l4r/layouts.jsonl.gz") as lines:
        with_forks = [each for each in map(json.loads, lines) if "fork" in json.dumps(each["switches"])]
    for annotation in with_forks[::3]:
        write(tmp_path / f"nlb/annotations/{annotation['name']}.json", annotation)
        write_image(tmp_path / f"nlb/images/{annotation['name']}.jpg", PICTURE)
    agreed = []
    for frame in labelled_frames("rail", tmp_path / "nlb"):
        label = replace(frame.load()[1], space=np.zeros((1080, 1920), np.uint8))
        boxes = [box for box in label.switch_boxes if label.ego and box.lies_on(label.ego)]
        if len(boxes) == len(found := forks(label)) == 1 and boxes[0].direction != "unknown":
            agreed.append(boxes[0].direction == found[0].direction)
    assert len(agreed) > 10
    assert np.mean(agreed) > 0.9


@pytest.mark.parametrize("facing", [True, False])
def test_railsem19_gives_its_facing_switches(facing, railsem19):
    rows, path = np.array([250, 200, 100]), railsem19[0] / "jsons/rs19_val/rs00000.json"
    rails = [
        [np.column_stack([x + aside, rows]).tolist() for x in (200, 240)]
        for aside in (0 * rows, np.array([0, 0, 60] if facing else [60, 0, 0]))
    ]
    objects = [{"label": "rail", "polyline-pair": pair} for pair in rails]
    write(path, {"objects": [*objects, {"label": "switch-left", "boundingbox": [195, 185, 245, 205]}]})
    image, label = labelled_frames("rail", railsem19[0])[0].load()
    assert [(box.corners.tolist(), box.direction) for box in label.switch_boxes] == [
        ([[195, 185], [245, 205]], "left")
    ] * facing
    patches = [sample(np.random.default_rng(seed), image, label, (96, 64)) for seed in range(20)]
    assert {int(patch["kind"]) for patch in patches if patch} == ({0, 1} if facing else set())


def test_a_box_in_labelme_states_a_direction_that_is_scored_saved_and_mirrored(tmp_path):
    image, truth = scene("rail")
    corners = np.array([truth.ego.left[40], truth.ego.right[60]])
    write_image(tmp_path / "a.png", image)
    shapes = [
        {"label": "ego rail", "points": rail.tolist(), "shape_type": "linestrip"}
        for rail in (truth.ego.left, truth.ego.right)
    ]
    shapes.append({"label": "Switch_Right", "points": corners.tolist(), "shape_type": "rectangle"})
    write(tmp_path / "a.json", {"imagePath": "a.png", "shapes": shapes})
    write_labels(tmp_path / "copy.jsonl", [labelled_frames("rail", tmp_path)[0].load()])
    label = labelled_frames("rail", tmp_path / "copy.jsonl")[0].load()[1]
    mirrored = label.warped(AffineWarp(np.array([[-1.0, 0, 639], [0, 1, 0]]), label.size))
    output = output_of(RailResult(640, 360, "ok", switches=[Switch((0, 0, 9, 9), "right", 1.0, (5, 5))]))
    assert [metrics.score(output, each)["switch_wrong"].tolist() for each in (label, mirrored)] == [[0, 1], [1, 1]]
