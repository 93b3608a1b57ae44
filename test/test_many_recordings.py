"""`--jobs` and `--scheduler`, with real processes and a real cluster on loopback."""

import json
import os
import shutil
from pathlib import Path

import pytest
from distributed import LocalCluster
from mortal import square

from perception_nodes.cli.options import labelled_frames
from perception_nodes.cli.render import render
from perception_nodes.evaluation.inputs import short_names
from perception_nodes.io.jobs import Failure, Workers, run_jobs

from helpers import read_jsonl
from recordings import film, record

NAMES = ["monday", "<b>torn", "tuesday.mp4"]


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as found:
        yield found.scheduler_address


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A bag and a video with their labels, and a bag that is junk."""
    folder = tmp_path_factory.mktemp("fleet")
    for seed, name in ((4, "monday"), (5, "tuesday")):
        render("lanes", folder / f"{name}_labels.jsonl", [seed], 3, (224, 128))
        pictures = [frame.load()[0] for frame in labelled_frames("lanes", folder / f"{name}_labels.jsonl")]
        stamps = [number * 50_000_000 for number in range(3)]
        lines = zip(read_jsonl(folder / f"{name}_labels.jsonl"), stamps, strict=True)
        (folder / f"{name}_labels.jsonl").write_text("\n".join(json.dumps(line | {"stamp": s}) for line, s in lines))
        record(folder / name, pictures, stamps=stamps) if seed == 4 else film(folder / NAMES[2], pictures, crf="5")
    (folder / NAMES[1]).mkdir()
    (folder / NAMES[1] / "torn.mcap").write_text("junk")
    return folder


@pytest.fixture
def fleet(original, tmp_path, monkeypatch):
    """The tests name their files from here, which is not where the cluster's workers are."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "fleet"))


@pytest.fixture
def evaluate(fleet, perception):
    def run(out, *options, labels=("monday_labels.jsonl", "tuesday_labels.jsonl")):
        status, message = perception(
            "evaluate", "lanes", *labels, "--no-node", "--out", out, *options, "--bags", *NAMES
        )
        assert (status, message.count("\n"), NAMES[1] in message) == (2, 1, True)
        return json.loads(Path(out, "metrics.json").read_text())

    return run


def scores_of(metrics):
    parts = metrics["per_frame"] + metrics["recordings"]
    return metrics["scores"], metrics["intervals"], [part["scores"] for part in parts]


def test_scores_are_those_of_a_serial_run(cluster, evaluate, perception):
    serial = evaluate("serial")
    assert scores_of(evaluate("cores", "--jobs", 2)) == scores_of(serial)
    assert scores_of(evaluate("cluster", "--scheduler", cluster)) == scores_of(serial)
    rows = [(row["path"], row["scored_frames"], bool(row["fault"])) for row in serial["recordings"]]
    assert rows == [(NAMES[0], 3, False), (NAMES[1], 0, True), (NAMES[2], 3, False)]
    assert perception("evaluate", "lanes", "monday_labels.jsonl", "--out", "alone")[0] == 0
    alone = json.loads(Path("alone/metrics.json").read_text())["scores"]
    assert serial["recordings"][0]["scores"]["mask_iou"] == alone["mask_iou"]
    page = Path("cluster/report.html").read_text()
    assert all(f"<tr><td>{name}<td>" in page for name in (NAMES[0], "&lt;b&gt;torn", NAMES[2]))


def test_evaluate_skips_what_is_finished_and_unchanged(evaluate):
    def skipped(metrics):
        return [row["done_earlier"] for row in metrics["recordings"]]

    first = evaluate("out", "--compare", "shipped")
    page, again = Path("out/report.html").read_text(), evaluate("out", "--compare", "shipped")
    assert skipped(again) == skipped(again["compared"]) == [True, False, True]
    assert (scores_of(again), Path("out/report.html").read_text()) == (scores_of(first), page)
    fewer = evaluate("out", labels=["tuesday_labels.jsonl"])  # Both start at zero, so each is tried on the other.
    assert fewer["recordings"][2]["scores"] == first["recordings"][2]["scores"]
    labels = Path("tuesday_labels.jsonl")
    labels.write_text("\n".join(json.dumps(line | {"lanes": line["lanes"][:1]}) for line in read_jsonl(labels)))
    changed = evaluate("out", labels=[labels])
    assert not skipped(changed)[2]
    assert changed["scores"]["fp"] > fewer["scores"]["fp"]


def test_detect_gives_each_recording_its_folder_and_skips_what_is_finished(cluster, fleet, perception):
    def detect(*options):
        status, message = perception("detect", "lanes", *NAMES, "--out", "out", *options)
        assert (status, message.count("\n"), NAMES[1] in message) == (2, 1, True)
        return [Path("out", name, "results.jsonl").stat().st_mtime_ns for name in ("monday", "tuesday")]

    written = detect("--scheduler", cluster)
    assert perception("detect", "lanes", NAMES[2], "--out", "alone")[0] == 0
    assert read_jsonl(Path("out/tuesday/results.jsonl")) == read_jsonl(Path("alone/results.jsonl"))
    assert detect() == written
    os.utime(NAMES[2])
    touched = detect()
    assert (touched[0], touched[1] > written[1]) == (written[0], True)
    Path("out/monday/mask/000001.png").unlink()
    assert detect()[0] > written[0]
    assert detect("--no-images")[1] > touched[1]


def test_a_job_whose_worker_is_killed_is_tried_again(cluster, tmp_path):
    for workers in (Workers(2), Workers(scheduler=cluster)):
        (lives := tmp_path / "to lose").write_text("x")
        assert dict(run_jobs(square, [(2, None), (3, lives), (4, None)], workers)) == {0: 4, 1: 9, 2: 16}
        assert lives.read_text() == ""


def test_a_recording_that_kills_every_worker_does_not_stop_the_rest(tmp_path):
    (lives := tmp_path / "to lose").write_text("x" * 9)
    outcomes = dict(run_jobs(square, [(2, lives), (3, None), (4, None)], Workers(2)))
    assert (type(outcomes.pop(0)), outcomes) == (Failure, {1: 9, 2: 16})


def test_recordings_of_one_name_get_folders_apart():
    def names(*paths):
        return [name for _, name in short_names([*map(Path, paths)])]

    assert names("a/x.mp4", "b/y.bag", "./a/x.mp4") == ["x", "y"]
    assert names("a/x.mp4", "a/x.bag") == ["x.mp4", "x.bag"]
    assert names("fleet/a/x.mp4", "fleet/b/x.mp4") == ["a/x.mp4", "b/x.mp4"]
