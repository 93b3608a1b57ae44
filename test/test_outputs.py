"""Outputs appear whole or not at all, and only our own are replaced."""

import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

from perception_nodes.cli import render
from perception_nodes.evaluation import detection
from perception_nodes.io import picture_writer

from helpers import read_jsonl
from recordings import noise, record


@pytest.fixture
def detect(perception, tmp_path):
    """Runs `detect` into `out` on new pictures of these names."""

    def run(*names, options=(), side=32):
        shutil.rmtree(tmp_path / "in", ignore_errors=True)
        (tmp_path / "in").mkdir()
        for name, picture in zip(names, noise(len(names), side), strict=True):
            cv2.imwrite(str(tmp_path / f"in/{name}.png"), picture)
        return perception("detect", "lanes", tmp_path / "in", "--out", tmp_path / "out", *options)

    return run


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def disk_with_room_for(file_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["mask/b.png", "overlay/b.jpg", "results.jsonl", "overlay.mp4"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_user_s_file_is_never_replaced(name, after_a_run, detect, tmp_path):
    if after_a_run:
        assert detect("a", "b", options=["--video"]) == (0, "")
    (tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "out" / name).write_text("a day's work")
    before = contents(tmp_path / "out")
    status, message = detect("a", "b", options=["--video"])
    assert (status, name in message, "would be replaced" in message) == (2, True, True)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("with_manifest", [True, False])  # 0.1.0 wrote none.
def test_a_second_run_replaces_all_of_the_first_and_nothing_else(with_manifest, detect, tmp_path):
    assert detect("a", "b") == (0, "")
    if not with_manifest:
        (tmp_path / "out/.detect.json").unlink()
    (tmp_path / "out/mask/mine.png").write_text("mine")
    assert detect("b", "c") == (0, "")
    assert sorted(path.name for path in tmp_path.glob("out/*/*")) == ["b.jpg", "b.png", "c.jpg", "c.png", "mine.png"]


def test_an_interrupted_run_leaves_the_earlier_one(detect, tmp_path, monkeypatch):
    assert detect("a", "b", "c") == (0, "")
    before, write = contents(tmp_path / "out"), detection._write_pictures

    def interrupted(job, name, *arguments):
        if name == "c":
            raise KeyboardInterrupt
        write(job, name, *arguments)

    monkeypatch.setattr(detection, "_write_pictures", interrupted)
    assert detect("a", "b", "c", side=48)[0] == 130
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_stop_while_files_are_swapped_never_looks_like_a_whole_run(stop, detect, tmp_path, monkeypatch):
    assert detect("a", "b") == (0, "")
    replace, stops = Path.replace, [stop]

    def stopping(path, target):
        if target.name == "b.png" and stops:
            raise stops.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", stopping)
    detect("a", "b", side=48)
    if stop is KeyboardInterrupt:
        assert {cv2.imread(str(path)).shape[0] for path in tmp_path.glob("out/*/*")} == {48}
    assert (tmp_path / "out/results.jsonl").exists() == (stop is KeyboardInterrupt)
    assert detect("a", "b", side=40) == (0, "")


@pytest.mark.parametrize("room_bytes", [2_000, 30_000])
def test_a_full_disk_is_an_error_and_costs_no_video(room_bytes, perception, tmp_path):
    bag = record(tmp_path / "drive", noise(6, 160))
    command = "detect", "lanes", bag, "--no-images", "--video", "--out", tmp_path / "out"
    assert perception(*command) == (0, "")
    before = contents(tmp_path / "out")
    with disk_with_room_for(room_bytes):
        status, message = perception(*command)
    assert (status, message.count("\n"), "cannot write" in message) == (2, 1, True)
    assert contents(tmp_path / "out") == before


def test_a_bag_on_a_full_disk_leaves_nothing(perception, tmp_path):
    labels = Path(__file__).parent / "data/0.1.0/lanes/labels.jsonl"
    with disk_with_room_for(50_000):
        status, message = perception("bag", "lanes", labels, "--out", tmp_path / "bag")
    assert (status, message.count("\n"), "cannot write the bag" in message) == (2, 1, True)
    assert contents(tmp_path) == {}


def test_an_interrupted_render_can_be_run_again(perception, tmp_path, monkeypatch):
    def seeds(moments, **_):
        yield moments[0]
        raise KeyboardInterrupt

    command = "render", "lanes", "--scenes", 2, "--size", "128x128", "--out", tmp_path / "set.jsonl"
    with monkeypatch.context() as patch:
        patch.setattr(render, "tqdm", seeds)
        assert perception(*command)[0] == 130
    (tmp_path / ".part.set.jsonl.0123abcd/set").mkdir(parents=True)  # A run that is killed leaves its draft.
    assert perception(*command) == (0, "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["set", "set.jsonl"]


def test_a_picture_too_long_for_a_jpeg(perception, tmp_path):
    cv2.imwrite(str(tmp_path / "strip.png"), np.tile(noise(1)[0], (1, 66000 // 16, 1)))
    assert perception("detect", "lanes", tmp_path / "strip.png", "--out", tmp_path / "out") == (0, "")
    assert cv2.imread(str(tmp_path / "out/mask/strip.png")).shape[:2] == (16, 66000)
    assert (tmp_path / "out/overlay/strip.jpg").stat().st_size


def test_a_bug_of_ours_is_not_taken_for_a_failed_score(detect, monkeypatch):
    monkeypatch.setattr(picture_writer, "encode_image", None)
    status, message = detect("a")
    assert (status, "Traceback" in message) == (3, True)


def test_what_a_folder_holds_besides_pictures_is_named(perception, tmp_path, caplog):
    (tmp_path / "in/day 2").mkdir(parents=True)
    for name in ("a.HEIC", "b.avif"):
        (tmp_path / "in" / name).write_text("a picture")
    status, message = perception("detect", "lanes", tmp_path / "in", "--out", tmp_path / "out")
    assert (status, "a.HEIC and 1 more" in message, "day 2" in message) == (2, True, True)
    for name in "cd":
        cv2.imwrite(str(tmp_path / f"in/{name}.png"), noise(1)[0])
    assert perception("detect", "lanes", tmp_path / "in", "--out", tmp_path / "out")[0] == 0
    assert "left out a.HEIC and 1 more" in caplog.text
    assert "day 2" in caplog.text
    assert perception("detect", "lanes", *sorted(tmp_path.glob("in/*.png")), "--out", tmp_path / "out") == (0, "")
    assert [line["frame"] for line in read_jsonl(tmp_path / "out/results.jsonl")] == ["c", "d"]
