"""Metres from a recording: `perception detect` and `perception play`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from builtin_interfaces.msg import Time
from mounts import chain, rolled
from perception_nodes.msg import LaneMetres, TrackMetres
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from perception_nodes import EdgeDetector
from perception_nodes.core.errors import PerceptionError
from perception_nodes.io.calibration import Intrinsics, read_intrinsics
from perception_nodes.io.packing import new_bag
from perception_nodes.lanes import metres as lanes
from perception_nodes.rail import metres as rail
from perception_nodes.ros.harness.recorder import Recorder
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import image_message

from drives import shot
from helpers import CLEAR_SEED, detector, read_jsonl, scene
from rig import Rig

MEASURES = {"lanes": (lanes.measure, LaneMetres, "lane_width"), "rail": (rail.measure, TrackMetres, "safe_distance")}
K, D = [500.0, 0, 320, 0, 510, 240, 0, 0, 1], [-0.2, 0.05, 0, 0, 0]


def robot_bag(path, view, quarters):
    """It has a second camera's info too, and its TF comes in two messages."""
    camera, header = rolled(view, quarters), Header(stamp=Time(sec=5), frame_id="front")
    links = chain(replace(view.mounting(), camera_roll=quarters * np.pi / 2), "front")
    with new_bag(path) as writer:
        write = Recorder(writer).write
        write("/a/camera_info", CameraInfo(header=header, width=64, height=48, k=list(map(float, K))), 0)
        write("/tf_static", TFMessage(transforms=links[:1]), 1)
        write("/front/image_raw", image_message(header, camera.image), 2)
        write("/front/camera_info", CameraInfo(header=header, **camera.info), 3)
        write("/tf_static", TFMessage(transforms=links[1:]), 4)
    return camera


@pytest.fixture
def detect(perception, tmp_path):
    def run(task, path, *options):
        status, said = perception("detect", task, path, "--out", tmp_path / "out", *options)
        assert status == 0
        return read_jsonl(tmp_path / "out/results.jsonl")[0], said

    return run


@pytest.mark.parametrize(("task", "quarters"), [("lanes", 3), ("rail", 2)])
def test_a_bags_own_calibration_and_tf(task, quarters, detect, tmp_path):
    view, (measure, message, number) = shot(task, CLEAR_SEED[task]), MEASURES[task]
    camera, upright = robot_bag(tmp_path / "bag", view, quarters), detector(task)(view.image)
    line, said = detect(task, tmp_path / "bag")
    assert said == ""
    assert {*line["metres"], "header"} == {*message.get_fields_and_field_types()}
    assert line["metres"][number] == pytest.approx(getattr(measure(upright, view.lens, view.mounting()), number), 1e-3)
    assert (line["height"], line["width"]) == camera.image.shape[:2]
    assert np.array(line["safe_area"]) == pytest.approx(camera.back.points(upright.safe_area, upright.size), abs=0.011)
    mask = cv2.imread(str(tmp_path / "out/mask/000000.png"), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(mask, np.rot90(upright.mask(), quarters))


def test_a_field_of_view_or_a_file_and_what_is_missing(detect, tmp_path):
    view, picture = shot("lanes", CLEAR_SEED["lanes"]), tmp_path / "road.png"
    cv2.imwrite(str(picture), view.image)
    true, info = view.mounting(), rolled(view, 0).info
    (tmp_path / "camera.yaml").write_text(yaml.safe_dump(info))
    mounting = "--camera-height", true.camera_height, "--camera-pitch", true.camera_pitch
    fov = "--fov", np.degrees(2 * np.arctan(320 / info["k"][0]))
    expected = lanes.measure(detector("lanes")(view.image), view.lens, true).lateral_offset
    for lens in fov, ("--camera-info", tmp_path / "camera.yaml"):
        assert detect("lanes", picture, *lens, *mounting)[0]["metres"]["lateral_offset"] == pytest.approx(
            expected, abs=1e-3
        )
    for options, cause in (
        (fov, "no setting for camera_height and camera_pitch"),
        (mounting, "no calibration from the recording, --camera-info or --fov"),
        ((*fov, *mounting[:3], true.camera_pitch + 0.09), "but the lines show"),
    ):
        line, said = detect("lanes", picture, *options)
        assert (line["metres"], said.count("\n"), cause in said) == (None, 1, True)


def test_the_edge_detector_gets_the_lens_and_the_roll(detect, tmp_path, monkeypatch):
    image, lenses, call = scene("edges")[0], [], EdgeDetector.__call__
    expected = detector("edges")(image).safe_area
    monkeypatch.setattr(EdgeDetector, "__call__", lambda *given, lens: lenses.append(lens) or call(*given))
    cv2.imwrite(str(tmp_path / "sky.png"), np.rot90(image))
    line, said = detect("edges", tmp_path / "sky.png", "--fov", 90, "--camera-roll", 1.57)
    assert (line["metres"], said) == (None, "")
    assert lenses[0].matrix[:2] == pytest.approx(np.array([[180, 0, 319.5], [0, 180, 179.5]]))
    assert np.array(line["safe_area"]) == pytest.approx(expected[:, ::-1] * (1, -1) + (0, 639), abs=0.011)


def test_calibration_files_as_their_tools_write_them(tmp_path):
    expected, path = Intrinsics.of({"width": 640, "height": 480, "k": K, "d": D}), tmp_path / "camera.yaml"
    size = {"image_width": 640, "image_height": 480}
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in (
        size | {"camera_matrix": np.reshape(K, (3, 3)), "distortion_coefficients": np.array([D])}
    ).items():
        storage.write(name, value)
    storage.release()
    calibrator = size | {"camera_matrix": {"rows": 3, "cols": 3, "data": K}, "distortion_coefficients": {"data": D}}
    echo = yaml.safe_dump({"width": 640, "height": 480, "K": K, "D": D, "roi": {"do_rectify": False}}) + "---\n"
    for text in path.read_text(), yaml.safe_dump(calibrator), echo:
        for data in text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"):
            if text.startswith("%") and data.startswith(b"\xff"):
                continue  # OpenCV writes no UTF-16, as PowerShell does with the output of `ros2 topic echo`.
            path.write_bytes(data)
            assert read_intrinsics(path) == expected
    for text, cause in ("", "no YAML mapping"), ("a: [", "parsing"), (yaml.safe_dump(size), "camera_matrix"):
        path.write_text(text)
        with pytest.raises(PerceptionError, match=f"camera.yaml: not a camera calibration: .*{cause}"):
            read_intrinsics(path)


def test_the_player_gives_a_node_the_bags_calibration_and_tf(tmp_path):
    view = shot("lanes", CLEAR_SEED["lanes"])
    robot_bag(tmp_path / "bag", view, 2)
    with Sandbox() as sandbox:
        rig = Rig(sandbox).start(stale_after=0.5)
        rig.listen("metres", LaneMetres)
        names = "-r", f"__ns:={sandbox.namespace}", "-r", f"/tf_static:={sandbox.namespace}/tf_static"
        command = Path(sys.executable).with_name("perception"), "play", tmp_path / "bag", "--loop", "--ros-args", *names
        with subprocess.Popen(command) as player:
            try:
                rig.wait(lambda: any(message.valid for message in rig.heard["metres"]))
            finally:
                player.terminate()
    widths = [message.lane_width for message in rig.heard["metres"] if message.valid]
    assert widths[0] == pytest.approx(view.place()[3], abs=0.2)
