"""From a recording to LabelMe files, and from the corrected files to labels."""

import base64
import json
import shutil
from functools import cache

import cv2
import numpy as np
import pytest

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.arrays import GROUND, IGNORE, NOT_SKY, OBSTACLE, SKY
from perception_nodes.core.errors import PerceptionError
from perception_nodes.evaluation import selection
from perception_nodes.evaluation.inputs import Frame
from perception_nodes.evaluation.outputs import in_process
from perception_nodes.evaluation.scoring import evaluate

from helpers import detector, scene
from recordings import START, record


@cache
def drive(task):
    return [scene(task, size=(480, 272), time=number / 4)[0] for number in range(6)]


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content, indent=2))


def tick(content):
    content["flags"]["checked"] = True


def metrics(perception, task, labels, *options):
    assert perception("evaluate", task, labels, "--out", labels.parent / "out", *options)[0] == 0
    return json.loads((labels.parent / "out/metrics.json").read_text())


@pytest.fixture
def extracted(perception, tmp_path):
    def extract(task, frames=3, **how):
        bag = record(tmp_path / "drive", drive(task), **how)
        assert perception("extract", task, bag, "--frames", frames, "--no-teacher", "--out", tmp_path / "frames") == (
            0,
            "",
        )
        return bag, tmp_path / "frames", sorted((tmp_path / "frames").glob("*.json"))

    return extract


def test_checked_predictions_come_back_as_they_were(task, extracted, perception):
    _, folder, files = extracted(task)
    status, message = perception("evaluate", task, folder, "--out", folder.parent / "out")
    assert status == 2
    assert "3 of 3 frames are predictions that nobody has checked" in message
    for file in files:
        edit(file, tick)
    frames = labelled_frames(task, folder)
    assert len({frame.sequence for frame in frames}) == 1
    for frame in frames:
        number = int(frame.path.stem[-6:])
        assert frame.stamp == START + number * 50_000_000
        assert np.array_equal(frame.load()[0], drive(task)[number])
    found = metrics(perception, task, folder)
    assert found["accepted"] == 3
    assert found["scores"][{"lanes": "accuracy", "edges": "safe_precision", "rail": "ego_iou"}[task]] > 0.96
    assert "unchanged predictions" in (folder.parent / "out/report.html").read_text()
    assert perception("bag", task, folder, "--out", folder.parent / "packed")[0] == 0
    assert (
        metrics(perception, task, folder, "--bag", folder.parent / "packed", "--no-node")["scores"] == found["scores"]
    )


def test_accepted_predictions_do_not_favour_the_model_that_drew_them(extracted):
    _, folder, files = extracted("rail")
    for file in files:
        edit(file, tick)

    def scored(shift, safe=True):
        answers = list(in_process(detector("rail"), labelled_frames("rail", folder)))
        for answer in answers:
            record = answer.output.record
            for name in ("left_rail", "right_rail", "safe_area"):
                record[name] = [[x + shift, y] for x, y in record[name]]
            record["safe_area"] *= safe
        return evaluate("rail", answers)

    drawer, near, far = scored(0, safe=False), scored(1.5), scored(30)
    assert near.scores["ego_iou"] < drawer.scores["ego_iou"] - 0.01
    gains = {name: gain for name, (gain, _) in near.differences(drawer).items()}
    assert (gains["ego_iou"], gains["false_stops"]) == (0, -1)
    assert gains["safe_coverage"] > 0.5
    assert far.differences(drawer)["ego_iou"][0] < -0.3


def test_an_edit_makes_a_label_and_saving_alone_does_not(extracted, perception, caplog):
    _, folder, (first, second, _) = extracted("lanes")
    edit(first, lambda content: content["shapes"].pop())
    edit(second, lambda content: content["shapes"].reverse())
    assert [frame.path.stem for frame in labelled_frames("lanes", folder)] == [first.stem]
    assert "2 of 3 frames" in caplog.text
    found = metrics(perception, "lanes", folder)
    assert (found["frames"], found["unchecked"], found["accepted"]) == (1, 2, 0)
    assert found["scores"]["fp"] > 0


def test_extracting_again_adds_frames_and_replaces_nothing(extracted, perception, tmp_path):
    bag, folder, files = extracted("lanes")
    files[0].write_text("half of a correction")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert perception("extract", "lanes", bag, "--frames", 5, "--no-teacher", "--out", folder)[0] == 0
    assert len(list(folder.iterdir())) == 10
    other = record(tmp_path / "tuesday/drive", drive("rail"))  # the same name and stamps
    assert perception("extract", "lanes", other, "--frames", 2, "--no-teacher", "--out", folder)[0] == 0
    assert len(list(folder.iterdir())) == 14
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("opening", ["black", "title"])
def test_recordings_that_open_alike_stay_apart(opening, perception, tmp_path):
    first = drive("edges")[0] * (opening == "title")
    for day, task in (("monday", "lanes"), ("tuesday", "rail")):
        bag = record(tmp_path / day / "drive", [first, *drive(task)[:2]])
        assert perception("extract", "lanes", bag, "--no-teacher", "--out", tmp_path / "frames")[0] == 0
    saved = [cv2.imread(str(path.with_suffix(".png"))) for path in tmp_path.glob("frames/*.json")]
    assert len(saved) == 4 + (opening == "title")
    for picture in drive("lanes")[:2] + drive("rail")[:2]:
        assert any(np.array_equal(picture, each) for each in saved)


def test_every_other_frame_is_chosen_for_what_it_can_teach():
    assert selection.in_turn({0: 0, 90: 0, 45: 0.5, 20: 0, 70: 1.5}) == [0, 70, 90, 45, 20]


def test_frames_are_found_again_where_all_stamps_are_zero(extracted, perception):
    bag, folder, files = extracted("lanes", stamps=[0] * 6)
    for file in files:
        edit(file, tick)
    assert metrics(perception, "lanes", folder, "--bag", bag, "--no-node")["statuses"] == {"ok": 3}


def test_the_topic_is_remembered(perception, tmp_path):
    bag = record(tmp_path / "drive", drive("lanes")[:2], also={"/rear": "rgb8"})
    assert perception("extract", "lanes", bag, "--topic", "rear", "--no-teacher", "--out", tmp_path / "frames")[0] == 0
    for file in tmp_path.glob("frames/*.json"):
        edit(file, tick)
    assert "/rear" in metrics(perception, "lanes", tmp_path / "frames", "--bag", bag, "--no-node")["through"]


def test_a_stop_gives_one_frame_and_darkness_none(monkeypatch):
    rng, (still, *moving) = np.random.default_rng(0), drive("lanes")
    stopped = [cv2.add(still, rng.integers(0, 6, still.shape, np.uint8)) for _ in range(20)]
    frames = [Frame("", None, picture.copy) for picture in [still * 0] * 5 + stopped + moving]
    assert sorted(selection.varied(frames, 10)) == [5, 25, 26, 27, 28, 29]
    monkeypatch.setattr(selection, "MOST_CANDIDATES", 15)
    assert sorted(selection.varied(frames, 5)) == [6, 26, 28]


def test_a_folder_that_went_through_windows(extracted, perception, tmp_path):
    _, folder, files = extracted("rail")
    for file in files:
        edit(file, tick)
    copy = tmp_path / "copy"
    copy.mkdir()
    for file, encoding in zip(files, ("utf-8-sig", "utf-16", "utf-8"), strict=True):
        text = file.read_text().replace("ego rail", "Ego_Rail").replace('"imagePath": "', r'"imagePath": "C:\\me\\')
        (copy / file.name.upper()).write_bytes(text.replace("\n", "\r\n").encode(encoding))
        shutil.copy(file.with_suffix(".png"), copy / f"{file.stem.upper()}.PNG")
        (copy / f"._{file.name}").write_bytes(b"\0\5\x16\7\xff")
    (copy / "settings.json").write_text("{}")
    assert metrics(perception, "rail", copy)["scores"] == metrics(perception, "rail", folder)["scores"]


@pytest.fixture
def drawn(tmp_path):
    """The label of a file that was drawn from nothing. A shape is its label, type, points and group."""

    def load(task, *shapes, width=100, names=(), **flags):
        cv2.imwrite(str(tmp_path / "a.png"), np.zeros((60, 100, 3), np.uint8))
        keys = "label", "shape_type", "points", "group_id", "mask"
        content = {"flags": flags, "shapes": [dict(zip(keys, shape, strict=False)) for shape in shapes]}
        content |= {"imagePath": "a.png", "imageWidth": width, "imageHeight": 60}
        (tmp_path / "a.json").write_text(json.dumps(content, indent=2))
        return labelled_frames(task, tmp_path, names)[0].load()[1]

    return load


def upright(label, x, *group):
    return label, "line", [[x, 10], [x, 59]], *group


def test_drawn_lanes(drawn):
    label = drawn("lanes", upright("Lane 2", 30), ("obstacle", "circle", [[60, 30], [65, 30]]))
    assert label.lines[0].tolist() == [[30, 59], [30, 10]]
    assert (label.sample(label.lines[0]) == 30).mean() == pytest.approx(0.87, abs=0.03)
    assert label.space[30, [50, 56, 64, 70]].tolist() == [IGNORE, OBSTACLE, OBSTACLE, IGNORE]
    assert drawn("lanes").lines == []


def test_a_user_s_own_names(drawn, perception, tmp_path):
    shapes = upright("L1", 10), upright("Left-Lane", 30), ("sign", "point", [[5, 5]]), upright("lane", 70)
    with pytest.raises(PerceptionError, match=r"unknown label 'L1'.*--rename L1=lane"):
        drawn("lanes", *shapes)
    label = drawn("lanes", *shapes, names=[("left_lane", "lane"), ("l?", "lane"), ("sign", "none")])
    assert [line[0, 0] for line in label.lines] == [10, 30, 70]
    for command in ("evaluate", "bag"):
        renaming = "--rename", "L*=lane", "--rename", "sign=none"
        assert perception(command, "lanes", tmp_path, *renaming, "--out", tmp_path / command) == (0, "")


def test_masks_oriented_rectangles_and_sizes_as_text(drawn):
    ring = np.pad(np.zeros((4, 4), np.uint8), 3, constant_values=1)  # LabelMe saves the values 0 and 1.
    png = base64.b64encode(cv2.imencode(".png", ring)[1]).decode()
    diamond = "obstacle", "oriented_rectangle", [[20, 10], [30, 20], [20, 30], [10, 20]]
    label = drawn("lanes", ("obstacle", "mask", [[92, 40], [101, 49]], None, png), diamond, width="100")
    assert np.array_equal(label.space[40:50, 92:] == OBSTACLE, ring[:, :8] > 0)
    assert (label.space[:, 40:] == OBSTACLE).sum() == ring[:, :8].sum()
    assert label.space[[20, 12], [20, 12]].tolist() == [OBSTACLE, IGNORE]


def test_drawn_tracks(drawn):
    others = upright("rail", 90, 1), upright("rail 2", 5), upright("rail", 70, 1), upright("rail 2", 20)
    label = drawn("rail", upright("ego rail", 55), upright("ego rail", 40), *others, **{"all tracks": True})
    assert [(t.ego, t.left[0, 0], t.right[0, 0]) for t in label.tracks] == [(1, 40, 55), (0, 70, 90), (0, 5, 20)]
    assert label.all_tracks
    assert not drawn("rail", *others).ego_known


def test_drawn_space(drawn):
    sky, wire = ("sky", "rectangle", [[99, 29], [0, 0]]), ("wire", "line", [[0, 10], [99, 10]])
    label = drawn("edges", ("obstacle", "polygon", [[70, 15], [80, 15], [75, 40]]), wire, sky)
    assert label.space[[5, 10, 20, 50], 75].tolist() == [SKY, OBSTACLE, OBSTACLE, NOT_SKY]
    assert np.flatnonzero(label.share[:, 30]).tolist() == [10, 29]
    assert label.partial
    label = drawn("edges", sky, ("ground", "rectangle", [[0, 45], [99, 59]]))
    assert label.space[[5, 40, 50], 30].tolist() == [SKY, OBSTACLE, GROUND]
    assert (drawn("edges", upright("edge", 30)).space == IGNORE).all()


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (upright("rial", 3), "unknown label 'rial'"),
        (upright("none", 3), "unknown label 'none'"),
        (("rail", "polygon", [[1, 1], [2, 9], [9, 9]]), "as a linestrip"),
        (("rail", "linestrip", [[1, 1]]), "at least 2 points"),
        (("rail", "linestrip", [[1, 1], [2, "x"]]), "could not convert"),
        (upright("rail", 3, 7), "share a group id"),
    ],
)
def test_a_bad_shape_is_reported_with_its_line(shape, cause, drawn, tmp_path):
    with pytest.raises(PerceptionError, match=cause) as refusal:
        drawn("rail", ("obstacle", "rectangle", [[1, 1], [5, 5]]), shape)
    file, line, _ = str(refusal.value).split(":", 2)
    assert file == str(tmp_path / "a.json")
    assert f'"label": "{shape[0]}"' in (tmp_path / "a.json").read_text().splitlines()[int(line) - 1]


def test_a_resized_image_and_a_cut_off_file_are_refused(drawn, tmp_path):
    with pytest.raises(PerceptionError, match="drawn on 200x60"):
        drawn("lanes", width=200)
    (tmp_path / "b.json").write_text('{\n"version": "5')
    with pytest.raises(PerceptionError, match=r"b\.json:2: not valid JSON"):
        labelled_frames("lanes", tmp_path)
