"""Real node processes over DDS."""

import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PolygonStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from perception_nodes.core.camera import Mounting
from perception_nodes.core.errors import PIP_COMMAND, PerceptionError
from perception_nodes.core.model_file import default_model
from perception_nodes.ros.fence import fence
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import with_data

from helpers import detector, scene
from rig import WAIT, Rig

BIN = Path(sys.executable).parent
FOCAL, HEIGHT, PITCH = 500.0, 1.5, 0.1


@pytest.fixture
def sandbox():
    with Sandbox() as made:
        yield made


def corners(message):
    return np.array([[point.x, point.y, point.z] for point in message.polygon.points])


def test_outputs_equal_the_librarys_and_faults_do_not_stop_the_node(task, sandbox):
    rig = Rig(sandbox, task).plug_in().start()
    expected, frame = detector(task)(rig.image), rig.frame()
    result = rig.answer(frame)
    assert result.header == frame.header
    assert rig.record(rig.frame(), stamp=Time(sec=7)) == expected.to_json()
    assert result.safe_area
    pictures = {name: getattr(expected, name)() for name in expected.maps} | {"overlay": expected.overlay(rig.image)}
    for name, picture in pictures.items():
        rig.listen(name, Image)
        rig.answer(topic=name)
        # An early stamp begins a new sequence, in which nothing depends on earlier frames.
        rig.send(frame, Time(sec=9))
        rig.wait(lambda name=name: rig.heard[name][-1].header.stamp.sec == 9)
        message = rig.heard[name][-1]
        assert (message.encoding, message.step) == (("bgr8", 1920) if name == "overlay" else ("mono8", 640))
        assert np.array_equal(np.frombuffer(message.data, np.uint8), picture.ravel())

    black = rig.answer(rig.frame(rig.image * 0))
    assert (black.status, black.safe_area) == ("blind", [])
    for change in (
        {"data": b"short"},
        {"step": 0},
        {"height": 0},
        {"encoding": "?"},
        {"width": 10**5, "height": 10**5},
    ):
        frame = rig.frame()
        for name, value in change.items():
            setattr(frame, name, value)
        result = rig.answer(frame)
        assert (result.status, result.safe_area) == ("bad_frame", [])
    assert set(rig.answer(frame, "mask").data) == {2 if task == "rail" else 0}
    assert "bad frame: the data is short" in rig.node.log
    assert rig.node.log.count("bad frame") < 5  # throttled

    smaller = rig.answer(rig.frame(cv2.resize(rig.image, (480, 270))))
    assert (smaller.status, smaller.width, smaller.height) == ("ok", 480, 270)


@pytest.mark.parametrize(("reliable", "camera_first"), [(True, False), (False, True), (False, False)])
def test_any_camera_started_at_any_time(reliable, camera_first, sandbox):
    rig = Rig(sandbox)
    if camera_first:
        rig.plug_in(reliable=reliable).start()
    else:
        rig.start().wait(lambda: rig.statuses)
        rig.plug_in(reliable=reliable)
    assert rig.answer(rig.frame(cv2.resize(rig.image, (320, 180)))).status == "ok"


@pytest.mark.parametrize("topic", ["image", "image/compressed"])
def test_a_compressed_camera(topic, sandbox):
    rig = Rig(sandbox).start()
    rig.wait(lambda: rig.statuses)
    rig.plug_in(CompressedImage, topic)
    jpeg = cv2.imencode(".jpg", rig.image)[1]
    frames = [with_data(CompressedImage, data, format="jpeg") for data in (jpeg, jpeg[:2000], jpeg)]
    assert [rig.answer(frame).status for frame in frames] == ["ok", "bad_frame", "ok"]


def test_a_busy_node_skips_to_the_newest_frame(sandbox):
    rig = Rig(sandbox).plug_in().start()
    rig.answer()
    rig.heard["result"].clear()
    frame = rig.frame(cv2.resize(rig.image, (128, 72)))
    rig.node.process.send_signal(signal.SIGSTOP)  # as busy as can be
    for _ in range(30):
        rig.send(frame)
    rig.node.process.send_signal(signal.SIGCONT)
    rig.wait(lambda: any(result.header == frame.header for result in rig.heard["result"]))
    assert len(rig.heard["result"]) < 15
    rig.wait(lambda: int(rig.diagnosis(DiagnosticStatus.OK, "ok")["dropped_frames"]) > 15)


@pytest.mark.parametrize("paused_clock", [False, True])
def test_old_looping_and_zero_stamps_in_simulated_time(paused_clock, sandbox):
    rig = Rig(sandbox).plug_in().start(use_sim_time=True, stale_after=2.0)
    if paused_clock:
        clock = sandbox.node.create_publisher(Clock, "clock", 1)
        sandbox.node.create_timer(0.05, lambda: clock.publish(Clock(clock=Time(sec=77))))
    for seconds in (1_400_000_000, 5, 0, 0):
        stamp = Time(sec=seconds)
        assert rig.answer(stamp=stamp, until=lambda result: result.status != "stale").status == "ok"
    rig.wait(lambda: rig.heard["result"][-1].status == "stale")
    assert rig.heard["result"][-1].header.stamp.sec == 77 * paused_clock


def test_metres_and_their_withdrawal_when_the_camera_stops(sandbox):
    rig = (
        Rig(sandbox)
        .plug_in()
        .start(
            camera_height=HEIGHT,
            camera_pitch=PITCH,
            max_pitch_change=0,
            camera_x=2,
            max_range=25,
            stale_after=1.5,
            noiseless_camera=True,
        )
    )
    for name, kind in {"safe_area": PolygonStamped, "markers": MarkerArray, "boundary": PointCloud2}.items():
        rig.listen(name, kind)
    assert not rig.answer(topic="safe_area").polygon.points  # no calibration yet
    rig.calibrate(FOCAL)
    polygon = rig.answer(topic="safe_area", until=lambda message: message.polygon.points)
    assert polygon.header.frame_id == "base_footprint"
    x, y = (detector("lanes")(rig.image).safe_area[0] - (319.5, 179.5)) / FOCAL
    ahead = HEIGHT / np.tan(PITCH + np.arctan(y))
    left = -x * (ahead * np.cos(PITCH) + HEIGHT * np.sin(PITCH))
    assert corners(polygon)[0] == pytest.approx([2 + ahead, left, 0], abs=1e-3)
    assert corners(polygon)[:, 0].max() <= 27.001

    cloud = rig.answer(topic="boundary")
    assert [(field.name, field.offset, field.datatype) for field in cloud.fields] == [
        ("x", 0, 7),
        ("y", 4, 7),
        ("z", 8, 7),
    ]
    assert np.frombuffer(cloud.data, "<f4").reshape(cloud.width, 3)[0] == pytest.approx(
        [2 + ahead, left, 0.3], abs=1e-3
    )
    markers = rig.answer(topic="markers").markers
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers) > 3
    assert all(marker.lifetime.sec == 1 for marker in markers[1:])

    rig.statuses.clear()
    rig.diagnosis(DiagnosticStatus.ERROR, "stale")
    rig.wait(lambda: rig.heard["result"][-1].status == "stale" and not rig.heard["result"][-1].safe_area)
    rig.wait(lambda: not rig.heard["safe_area"][-1].polygon.points)
    rig.wait(lambda: [(each.action, each.ns) for each in rig.heard["markers"][-1].markers] == [(Marker.DELETEALL, "")])
    blocked = fence(np.zeros((0, 2)), Mounting()).astype("<f4").tobytes()
    rig.wait(lambda: bytes(rig.heard["boundary"][-1].data) == blocked)
    assert rig.answer().status == "ok"


def test_the_edge_nodes_safe_area_is_directions(sandbox):
    rig = Rig(sandbox, "edges").plug_in().start()
    rig.listen("safe_area", PolygonStamped)
    rig.calibrate(FOCAL)
    polygon = rig.answer(topic="safe_area", until=lambda message: message.polygon.points)
    assert polygon.header.frame_id == "camera"
    assert (corners(polygon)[:, 2] == 1).all()
    assert corners(polygon)[:, :2] * FOCAL + (319.5, 179.5) == pytest.approx(
        detector("edges")(rig.image).safe_area, abs=0.01
    )


def test_a_missing_camera_a_silent_one_and_a_misspelt_parameter_are_named(sandbox):
    rig = Rig(sandbox).plug_in(topic="front/image_raw").start(camera_hight=1.5)
    words = f"no frame on {rig.base}/image; image topics that exist:"
    rig.diagnosis(DiagnosticStatus.ERROR, f"{rig.base}/front/image_raw")
    assert words in rig.node.log
    assert "the parameter camera_hight is unknown, and has no effect; is camera_height meant?" in rig.node.log
    rig.plug_in(reliable=False)
    assert (
        rig.diagnosis(DiagnosticStatus.ERROR, "driver offers it (best effort)")["unknown_parameters"] == "camera_hight"
    )
    assert "config/fastdds_large_images.xml" in rig.statuses[-1].message


def test_a_frozen_or_late_camera_is_withdrawn_until_it_recovers(sandbox):
    rig = Rig(sandbox).plug_in().start(stale_after=1.0)
    rig.image = cv2.resize(rig.image, (320, 180))

    def outcome(picture, age):
        frame = rig.frame(picture)
        result = rig.answer(frame, stamp=(sandbox.node.get_clock().now() - Duration(seconds=age)).to_msg())
        assert bool(result.safe_area) == (result.status == "ok")
        return f"{result.status}: {result.reason}"

    rig.wait(lambda: outcome(rig.noisy(), 0) == "ok: ")
    assert outcome(rig.noisy(), 30).startswith("stale: the camera is late")
    rig.wait(lambda: outcome(rig.image, 0).startswith("stale: the camera is frozen"))
    rig.wait(lambda: outcome(rig.image, 0) and any("frozen" in status.message for status in rig.statuses))
    assert outcome(rig.noisy(), 1e8) == "ok: "  # An old bag is played without its clock.
    assert "the camera is late" in rig.node.log


def test_parameters_change_at_run_time(sandbox):
    rig = Rig(sandbox).plug_in().start()

    def change(name, value):
        return rig.call(
            SetParameters, "set_parameters", parameters=[Parameter(name, value=value).to_parameter_msg()]
        ).results[0]

    assert rig.answer().lanes
    for name, value, cause in (
        ("min_confidence", 2.0, "range"),
        ("min_confidence", "high", "must be of type float"),
        ("backend", "abacus", "must be one of"),
        ("model", str(default_model("rail")), "a model for rail"),
    ):
        outcome = change(name, value)
        assert not outcome.successful
        assert cause in outcome.reason
    assert rig.answer().lanes
    assert change("min_confidence", 1).successful
    assert rig.answer().status == "nothing_found"
    (described,) = rig.call(DescribeParameters, "describe_parameters", names=["camera_height"]).descriptors
    assert "Metres" in described.description
    assert described.floating_point_range[0].to_value == 100


def test_the_lifecycle_by_hand(sandbox):
    rig = Rig(sandbox).plug_in().start(autostart=False)

    def go(*names):
        for name in names:
            assert rig.call(ChangeState, "change_state", transition=Transition(label=name)).success

    assert rig.call(GetState, "get_state").current_state.label == "unconfigured"
    go("configure", "activate")
    assert rig.answer().status == "ok"
    go("deactivate")
    rig.wait(lambda: rig.heard["result"][-1].status == "stale" and not rig.camera.get_subscription_count())
    go("cleanup", "configure", "activate")
    assert rig.answer().status == "ok"
    # A lifecycle manager does this to a node that has started itself.
    impossible = Transition(id=Transition.TRANSITION_CONFIGURE)
    assert not rig.call(ChangeState, "change_state", transition=impossible).success
    assert rig.answer().status == "ok"


def test_two_cameras_in_two_namespaces(sandbox):
    front, rear = (Rig(sandbox, namespace=name).plug_in().start() for name in ("/front", "/rear"))
    assert front.answer().status == "ok"
    assert not rear.heard["result"]
    assert rear.answer(rear.frame(rear.image * 0)).status == "blind"
    assert {result.status for result in front.heard["result"]} == {"ok"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", ["loading", "idle", "busy"])
def test_a_signal_ends_the_node_cleanly(number, moment, sandbox):
    rig = Rig(sandbox).plug_in().start()
    process = rig.node.process
    if moment == "loading":
        maps = Path(f"/proc/{process.pid}/maps")
        rig.wait(lambda: "numpy" in maps.read_text())
    else:
        rig.answer()
    for _ in range(5 * (moment == "busy")):
        rig.send(rig.frame())
    process.send_signal(number)
    assert process.wait(WAIT) == 0
    assert "Traceback" not in rig.node.log


@pytest.mark.parametrize(("parameters", "cause"), [({"model": "gone.onnx"}, "gone.onnx"), ({"threads": 0}, "threads")])
def test_a_node_that_cannot_work_says_why_and_exits(parameters, cause, sandbox):
    rig = Rig(sandbox).start(**parameters)
    with pytest.raises(PerceptionError, match=cause):
        rig.wait(lambda: False)
    assert "Traceback" not in rig.node.log


def test_the_executables_run_from_any_folder_and_the_player_feeds_them(sandbox, tmp_path):
    for index in range(3):
        cv2.imwrite(str(tmp_path / f"{index}.png"), scene("rail", time=index / 30)[0])
    rig, place = Rig(sandbox, "rail"), ["--ros-args", "-r", f"__ns:={sandbox.namespace}"]
    commands = [BIN / "rail_node", *place, "-r", "__node:=rail"], [BIN / "perception", "play", ".", "--loop", *place]
    processes = [subprocess.Popen(command, cwd=tmp_path) for command in commands]
    try:
        # By then a camera that went round three pictures would count as frozen.
        rig.wait(lambda: sum(result.status == "ok" for result in rig.heard["result"]) > 20)
    finally:
        for process in processes:
            process.terminate()
    assert [process.wait(WAIT) for process in processes] == [0, 0]


def test_a_missing_package_names_the_interpreter_and_the_cure():
    script = "import sys; sys.modules['onnxruntime'] = None; from perception_nodes.ros.start import run; run('lanes')"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert ended.returncode == 1
    assert f"`{PIP_COMMAND.format(python=sys.executable, packages='onnxruntime')}`" in ended.stderr
    manual = (Path(__file__).parents[1] / "docs/install.md").read_text()
    assert PIP_COMMAND.format(python="python3", packages="onnxruntime") in manual
    assert len(ended.stderr.splitlines()) == 1
