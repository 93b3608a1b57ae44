"""Several bags, partial bags, recorded outputs, two models, and the intervals."""

import json
import shutil

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.stats import binomtest, chi2

from perception_nodes.cli.options import labelled_frames
from perception_nodes.cli.render import render
from perception_nodes.data.tallies import quotients
from perception_nodes.evaluation import intervals, marking, scoring
from perception_nodes.evaluation.outputs import Answer, in_process
from perception_nodes.evaluation.report import Findings, write_results
from perception_nodes.io import progress
from perception_nodes.io.packing import pack

from helpers import detector, read_jsonl
from recordings import record


@pytest.fixture
def evaluate(perception, tmp_path):
    def run(*arguments, status=0):
        outcome = perception("evaluate", *arguments, "--out", tmp_path / "out")
        assert outcome[0] == status, outcome
        return json.loads((tmp_path / "out/metrics.json").read_text())

    return run


def drive(folder, task="lanes", seed=4, count=6):
    """A bag of a rendered drive, and the labels of every other frame."""
    labels = folder / "drive.jsonl"
    render(task, labels, [seed], count, (320, 192))
    frames = labelled_frames(task, labels)
    bag = record(folder / "bag", [frame.load()[0] for frame in frames], stamps=[frame.stamp for frame in frames])
    labels.write_text("".join(json.dumps(line) + "\n" for line in read_jsonl(labels)[1::2]))
    return labels, bag


def test_the_node_scores_as_the_library_and_can_be_recorded(task, evaluate, tmp_path):
    labels, bag = drive(tmp_path, task)
    node = evaluate(task, labels, "--bag", bag, "--record", tmp_path / "outputs")
    library = evaluate(task, labels, "--bag", bag, "--no-node")
    assert "missing" not in node["statuses"]
    assert (node["scores"], node["intervals"]) == (library["scores"], library["intervals"])
    with AnyReader([tmp_path / "outputs"]) as reader:  # with no definitions but the bag's own
        name = f"/{task.removesuffix('s')}_node"
        assert {f"{name}/result", f"{name}/mask"} <= set(reader.topics)
        assert {topic.msgcount for topic in reader.topics.values()} == {6}
        found = reader.messages(reader.topics[f"{name}/result"].connections)
        results = [reader.deserialize(data, connection.msgtype) for connection, _, data in found]
    stamps = [result.header.stamp.sec * 10**9 + result.header.stamp.nanosec for result in results]
    assert stamps[1::2] == [frame["stamp"] for frame in node["per_frame"]]
    assert [result.status for result in results[1::2]] == [frame["status"] for frame in node["per_frame"]]
    assert (results[0].width, results[0].height) == (320, 192)


@pytest.mark.parametrize("packed", [False, True])
def test_bags_with_the_same_stamps_and_names_are_told_apart(packed, evaluate, tmp_path):
    (first, first_bag), (second, second_bag) = (drive(tmp_path / str(seed), seed=seed) for seed in (4, 5))
    if packed:
        for labels, bag in ((first, first_bag), (second, second_bag)):
            shutil.rmtree(bag)
            pack(labelled_frames("lanes", labels), bag)
    apart = [evaluate("lanes", f, "--bag", b, "--no-node") for f, b in ((second, second_bag), (first, first_bag))]
    both = evaluate("lanes", first, second, "--bag", second_bag, "--bag", first_bag, "--no-node")
    assert [f["scores"] for f in both["per_frame"]] == [f["scores"] for each in apart for f in each["per_frame"]]
    if packed:
        assert evaluate("lanes", first, second)["scores"] == both["scores"]
        assert evaluate("lanes", first, second, "--bag", second_bag, "--no-node")["statuses"]["missing"] == 3


def test_a_partial_bag_is_never_scored_as_whole(evaluate, perception, tmp_path):
    labels, bag = drive(tmp_path)
    file = next(bag.glob("*.mcap"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    found = evaluate("lanes", labels, "--bag", bag, "--no-node", "--min", "accuracy=0", status=2)
    assert "4 of 6 frames" in found["partial"][0]
    assert (found["per_frame"][2]["status"], found["per_frame"][2]["scores"]["accuracy"]) == ("missing", 0)
    assert "These scores are incomplete" in (tmp_path / "out/report.html").read_text()
    status, message = perception("extract", "lanes", bag, "--frames", 2, "--no-teacher", "--out", tmp_path / "frames")
    assert (status, "partial" in message, len(list(tmp_path.glob("frames/*.json")))) == (2, True, 2)


def test_the_wrong_bag_is_refused(perception, tmp_path):
    labels, _ = drive(tmp_path)
    bag = record(tmp_path / "other", [labelled_frames("lanes", labels)[0].load()[0]])
    status, message = perception("evaluate", "lanes", labels, "--bag", bag, "--no-node", "--out", tmp_path / "out")
    assert (status, "no frame on /front is one of those labelled" in message) == (2, True)


def test_two_models_side_by_side(evaluate, tmp_path):
    labels, _ = drive(tmp_path, count=24)
    same = evaluate("lanes", labels, "--compare", "shipped")
    assert same["compared"]["differences"]["accuracy"] == {"value": 0, "interval": [0, 0]}

    frames = labelled_frames("lanes", labels)
    good = list(in_process(detector("lanes"), frames))
    poor = [a if a.number % 4 == 0 else Answer(a.number, a.frame, a.image, a.label, None) for a in good]
    first = scoring.evaluate("lanes", good)
    second = scoring.evaluate("lanes", poor, {picture.number for picture in first.worst})
    gain, (low, high) = first.differences(second)["accuracy"]
    assert 0 < low < gain < high
    page = write_results(Findings("<i>", "<u>", ["<s>", "b"], [first, second]), tmp_path).read_text()
    assert page.count("data:image/jpeg") == 2 * marking.WORST_FRAMES
    assert f"<b>{gain:+.3f}</b>" in page
    assert not any(tag in page for tag in ("<i>", "<u>", "<s>"))


def test_intervals_hold_the_truth_though_neighbours_fail_together(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 200)
    rng, parts, held = np.random.default_rng(0), intervals.stretches(["drive"] * 100), 0
    for _ in range(150):
        scores = np.repeat(rng.uniform(0, 1, 20), 5)
        totals = {"score": np.column_stack([np.bincount(parts, scores), np.bincount(parts)])}
        drawn = np.array([quotients(each)["score"] for each in intervals.resample(totals, 10)])
        low, high = intervals.interval(drawn, 10)
        held += low < 0.5 < high
    assert 0.89 < held / 150 < 0.995  # resampling single frames would give 0.6


def test_progress_reaches_a_log(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_PERIOD_SECONDS", -1)
    assert list(progress.progress("ab", 2, "scoring")) == ["a", "b"]
    assert [line.split()[2] for line in capsys.readouterr().out.splitlines()] == ["1/2", "2/2"]


def scripted(folder, faults):
    """Scores one rendered drive. Each frame gets the right area, an empty one, or one that is too large."""
    render("lanes", folder / "drive.jsonl", [4], len(faults), (320, 192))
    answers = list(in_process(detector("lanes"), labelled_frames("lanes", folder / "drive.jsonl")))
    areas = {"empty": [], "everything": [[0, 0], [319, 0], [319, 191], [0, 191]]}
    for answer, fault in zip(answers, faults, strict=True):
        answer.output.record["safe_area"] = areas.get(fault, answer.output.record["safe_area"])
    return scoring.evaluate("lanes", answers)


def test_both_sides_are_measured_and_the_worst_frames_begin_with_them(tmp_path):
    found = scripted(tmp_path, ["", "empty", "empty", "", "everything", "empty", ""])
    assert found.scores["false_stops"] == pytest.approx(3 / 7)
    assert found.scores["collapses_a_minute"] == pytest.approx(2 / (6 * 0.05 / 60))
    assert found.worst[0].number == 4
    assert {picture.number for picture in found.worst[1:4]} == {1, 2, 5}
    assert [picture.caption.split(",")[0] for picture in found.worst[:2]] == ["wrong safe area", "false stop"]


def test_a_rate_of_none_in_four_has_an_exact_bound(tmp_path):
    found = scripted(tmp_path, [""] * 4)
    assert found.intervals["false_stops"] == pytest.approx(binomtest(0, 4).proportion_ci())
    assert found.intervals["collapses_a_minute"] == pytest.approx((0, chi2.ppf(0.975, 2) / 2 / (3 * 0.05 / 60)))
