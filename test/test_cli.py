import json
import shutil

import av
import cv2
import numpy as np
import pytest

from perception_nodes.cli.main import COMMANDS, main
from perception_nodes.evaluation.inputs import open_input

from helpers import detector, read_jsonl, scene
from recordings import record

FINDINGS = {
    "lanes": {"lanes"},
    "edges": {"obstacles", "time_to_contact", "heading"},
    "rail": {"left_rail", "right_rail", "switches"},
}


@pytest.fixture
def labels(tmp_path, perception):
    assert perception("render", "lanes", "--scenes", 3, "--out", tmp_path / "set.jsonl")[0] == 0
    return tmp_path / "set.jsonl"


def assert_refused(outcome, *words):
    status, message = outcome
    assert status == 2
    assert len(message.splitlines()) == 1
    assert all(word in message for word in words), message


def test_detect_on_a_folder(task, tmp_path, perception):
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    image = scene(task, size=(500, 300))[0]
    cv2.imwrite(str(folder / "é 9.png"), image)
    cv2.imwrite(str(folder / "é 10.JPG"), image * 0)
    for name in ("é 11.jpg", "._é 9.png", "notes.txt"):
        (folder / name).write_text("not an image")
    status, message = perception("detect", task, folder, "--out", out)
    assert status == 0
    assert "1 of 3 frames are bad" in message

    good, black, bad = read_jsonl(out / "results.jsonl")
    assert good == {"frame": "é 9", **detector(task)(image).to_json()}
    assert [line["status"] for line in (good, black, bad)] == ["ok", "blind", "bad_frame"]
    assert (
        set(good) == set(bad) == {"frame", "width", "height", "status", "reason", "safe_area", "limit", *FINDINGS[task]}
    )
    assert black["safe_area"] == bad["safe_area"] == []
    values = set(np.unique(cv2.imread(str(out / "mask/é 9.png"), cv2.IMREAD_UNCHANGED)))
    assert values == {"lanes": set(range(len(good.get("lanes", [])) + 1)), "edges": {0, 255}, "rail": {0, 1, 2}}[task]
    assert (cv2.imread(str(out / "mask/é 10.png")) == (2 if task == "rail" else 0)).all()
    assert cv2.imread(str(out / "overlay/é 9.jpg")).shape == image.shape
    assert (out / "strength/é 9.png").exists() == (task == "edges")


def test_detect_on_a_video(tmp_path, perception):
    writer = cv2.VideoWriter(str(tmp_path / "drive.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 20, (640, 360))
    for index in range(4):
        writer.write(scene("lanes", time=index / 20)[0])
    writer.release()
    assert perception("detect", "lanes", tmp_path / "drive.avi", "--no-images", "--out", tmp_path / "out")[0] == 0
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["results.jsonl"]
    lines = read_jsonl(tmp_path / "out/results.jsonl")
    assert [line["frame"] for line in lines] == ["000000", "000001", "000002", "000003"]
    assert len({lane["id"] for line in lines for lane in line["lanes"] if lane["position"] == 1}) == 1


def test_detect_writes_an_overlay_video(tmp_path, perception):
    image = scene("lanes", size=(321, 181))[0]
    bag = record(tmp_path / "bag", [image, image, image[:100]])
    assert perception("detect", "lanes", bag, "--no-images", "--video", "--out", tmp_path / "out") == (0, "")
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["overlay.mp4", "results.jsonl"]
    video = open_input(tmp_path / "out/overlay.mp4")
    assert (video.count, video.rate()) == (3, 20)
    shown = cv2.resize(next(video.frames).decode(), (321, 181))
    assert cv2.absdiff(shown, detector("lanes")(image).overlay(image)).mean() < cv2.absdiff(shown, image).mean() - 1
    with av.open(tmp_path / "out/overlay.mp4") as film:
        codec = film.streams.video[0].codec_context
        assert (codec.name, codec.format.name) == ("h264", "yuv420p")
    again = perception("detect", "lanes", tmp_path / "out/overlay.mp4", "--video", "--out", tmp_path / "out")
    assert_refused(again, "would replace")


def test_a_cut_off_video_is_reported_and_its_frames_are_kept(tmp_path, perception):
    path = tmp_path / "drive.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 5, (160, 128))
    for image in [scene("lanes", size=(160, 128))[0]] * 40:
        writer.write(image)
    writer.release()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert_refused(perception("detect", "lanes", path, "--no-images", "--out", tmp_path), "partial", "of 40 frames")
    assert 10 < len(read_jsonl(tmp_path / "results.jsonl")) < 25


@pytest.mark.parametrize("name", ["bad.png", "bad.mp4", "bad.bag", "bad.mcap", "bad.db3", "bad.txt"])
def test_detect_refuses_junk_and_keeps_earlier_results(name, tmp_path, perception):
    (tmp_path / "results.jsonl").write_text("earlier")
    assert_refused(perception("detect", "lanes", tmp_path / name, "--out", tmp_path), name, "No such file")
    (tmp_path / name).write_text("junk")
    assert_refused(perception("detect", "lanes", tmp_path / name, "--out", tmp_path), name)
    assert (tmp_path / "results.jsonl").read_text() == "earlier"


def test_detect_refuses_what_would_lose_data(tmp_path, perception):
    (tmp_path / "mask").mkdir()
    cv2.imwrite(str(tmp_path / "mask/a.png"), scene("lanes")[0])
    assert_refused(perception("detect", "lanes", tmp_path / "mask", "--out", tmp_path), "would replace")
    shutil.copy(tmp_path / "mask/a.png", tmp_path / "mask/a.jpg")
    assert_refused(perception("detect", "lanes", tmp_path / "mask", "--out", tmp_path / "out"), "named a")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (("--threads", 0), "from 1 to 64"),
        (("--margin", 0.1), "not a setting of lanes"),
        (("--model", "no.onnx"), "no.onnx"),
    ],
)
def test_bad_settings(option, cause, labels, perception):
    assert_refused(
        perception("detect", "lanes", labels.with_name("set") / "images", "--out", labels.parent, *option), cause
    )


def test_limits_set_the_exit_status(labels, perception):
    def run(*limits):
        return perception("evaluate", "lanes", labels, "--out", labels.parent / "out", *limits)

    assert run("--min", "accuracy=0.5", "--max", "fp=0.9") == (0, "")
    for limits in (("--min", "accuracy=1.01"), ("--max", "accuracy=0.1")):
        status, message = run(*limits)
        assert status == 1
        assert "accuracy is 0." in message or "accuracy is 1.0," in message
    assert_refused(run("--min", "acuracy=0.5"), "no figure 'acuracy'")
    assert_refused(run("--min", "accuracy"), "NAME=VALUE")


def test_a_label_file_from_windows_scores_the_same(labels, perception):
    text = labels.read_text().replace("/", "\\\\").replace("\n", "\r\n\r\n")
    text = text.replace('{"raw_file"', '{"stamp": "1700000000000000001", "raw_file"', 1)
    labels.with_name("windows.jsonl").write_bytes(text.encode("utf-8-sig"))
    scores = []
    for name in ("set", "windows"):
        assert perception("evaluate", "lanes", labels.with_stem(name), "--out", labels.parent / "out")[0] == 0
        scores.append(json.loads((labels.parent / "out/metrics.json").read_text())["scores"])
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda line: line[:50], "JSON"),
        (lambda line: "[]", "raw_file"),
        (lambda line: line.replace('"lanes"', '"lines"'), "'lanes' is missing"),
        (lambda line: line.replace('"h_samples": [', '"h_samples": [1, '), "one number for each"),
        (lambda line: line.replace("images/", "gone/"), "No such file"),
        (lambda line: line.replace("{", '{"stamp": 1.5, '), "nanoseconds"),
    ],
)
@pytest.mark.parametrize("command", ["evaluate", "bag"])
def test_a_bad_label_is_reported_with_its_line(change, cause, command, labels, perception):
    first, second, third = labels.read_text().splitlines()
    labels.write_text("\n".join([first, change(second), third]))
    assert_refused(perception(command, "lanes", labels, "--out", labels.parent / "out"), "set.jsonl:2", cause)
    assert not list(labels.parent.glob("out/*"))


def test_names_stay_text_in_the_report(labels, perception):
    hostile = "<img src=x onerror=alert(1)>.png"
    (labels.parent / "set/images/000000.png").rename(labels.parent / hostile)
    renamed = labels.with_name("<script>.jsonl")
    renamed.write_text(labels.read_text().replace("set/images/000000.png", hostile))
    assert perception("evaluate", "lanes", renamed, "--out", labels.parent)[0] == 0
    page = (labels.parent / "report.html").read_text()
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
    assert "<script" not in page
    assert page.count("data:image/jpeg") == 3


def test_bench_reports_each_stage_as_a_ratio(capsys, monkeypatch):
    monkeypatch.setattr("perception_nodes.cli.bench.SIZES", [(640, 480)])
    assert main(["bench", "--rounds", "1", "--node"]) == 0
    first, _, *rows = capsys.readouterr().out.splitlines()
    assert len(rows) == 3 * 4
    for row in rows:
        median, _, ratio = map(float, row.split()[-3:])
        assert ratio == pytest.approx(median / float(first.split()[-2]), abs=0.003, rel=0.01)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"example:\n  perception {command}" in capsys.readouterr().out
