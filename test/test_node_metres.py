"""Metres and depth through real node processes."""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PolygonStamped
from mounts import chain, rolled
from nav_msgs.msg import Path
from perception_nodes.msg import LaneMetres, Limit, ObstacleMetres, TrackMetres
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.edges.scan import scan
from perception_nodes.lanes import metres as lanes
from perception_nodes.rail import metres as rail
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import with_data

from drives import shot
from helpers import CLEAR_SEED, detector
from rig import Rig


@pytest.fixture
def sandbox():
    with Sandbox() as made:
        yield made


def start(sandbox, task, view, topics, **parameters):
    mounting = view.mounting(0.02)
    rig = Rig(sandbox, task).plug_in()
    rig.start(camera_height=mounting.camera_height, camera_pitch=mounting.camera_pitch, **parameters)
    rig.image = view.image
    for name, kind in topics.items():
        rig.listen(name, kind)
    assert not rig.answer(topic="metres").valid
    rig.calibrate(view.ground.viewpoint.focal)
    return rig, rig.answer(topic="metres", until=lambda message: message.valid), mounting


def flat(points):
    return np.array([[point.x, point.y] for point in points])


def test_the_lane_in_metres_and_its_centre_line(sandbox):
    view = shot("lanes", CLEAR_SEED["lanes"])
    rig, message, mounting = start(sandbox, "lanes", view, {"metres": LaneMetres, "centre_line": Path})
    lane = lanes.measure(detector("lanes")(view.image), view.lens, mounting)
    for name in "lateral_offset", "heading", "curvature", "lane_width":
        assert getattr(message, name) == pytest.approx(getattr(lane, name))
    assert message.camera_pitch == pytest.approx(view.ground.viewpoint.pitch, abs=0.01)
    path = rig.answer(topic="centre_line")
    assert {each.header.frame_id for each in (message, path, *path.poses)} == {"base_footprint"}
    assert flat(each.pose.position for each in path.poses) == pytest.approx(lane.centre_line)
    (x, y), facing = lane.centre_line[1] - lane.centre_line[0], path.poses[0].pose.orientation
    assert 2 * np.arctan2(facing.z, facing.w) == pytest.approx(np.arctan2(y, x))

    assert not rig.answer(rig.frame(rig.image * 0), "centre_line").poses
    message = rig.answer(rig.frame(rig.image * 0), "metres")
    assert not message.valid
    assert np.isnan(message.lateral_offset)


def test_the_track_in_metres_with_a_switch(sandbox):
    def measured(view):
        found = detector("rail")(view.image)
        return rail.measure(found, view.lens, view.mounting(0.02), rail.TrackSettings(clearance=0.8))

    views = ((view := shot("rail", seed), measured(view)) for seed in range(100))
    view, track = next(each for each in views if each[1] and 0 < max(each[1].switch_distances, default=0) < 50)
    topics = {"metres": TrackMetres, "envelope": PolygonStamped, "markers": MarkerArray}
    rig, message, _ = start(sandbox, "rail", view, topics, clearance=0.8)
    assert flat(message.left_rail) == pytest.approx(track.left_rail)
    assert list(message.switch_distances) == pytest.approx(track.switch_distances)
    assert message.visible_distance == pytest.approx(track.visible_distance)
    assert flat(rig.answer(topic="envelope").polygon.points) == pytest.approx(track.envelope, abs=1e-4)
    markers = rig.answer(topic="markers").markers
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers)
    assert sum(marker.type == Marker.LINE_STRIP for marker in markers) >= 3
    assert next(marker.text for marker in markers if marker.text).endswith(f", {track.switch_distances[0]:.0f} m")

    message = rig.answer(rig.frame(rig.image * 0), "metres")
    assert (message.valid, message.safe_distance, message.left_rail) == (False, 0, [])


def test_depth_comes_and_goes(sandbox):
    rig = Rig(sandbox, "edges").plug_in().start()
    rig.listen("metres", ObstacleMetres)
    rig.listen("scan", LaserScan)
    rig.listen("markers", MarkerArray)
    rig.calibrate(400.0)
    assert rig.answer().safe_area
    assert not rig.answer(topic="metres").valid

    depth = np.full((180, 320), 9000, np.uint16)
    depth[:, 80] = 2000
    message = with_data(Image, depth, width=320, height=180, step=640, encoding="16UC1")
    publisher, send_picture = sandbox.node.create_publisher(Image, "depth", 5), rig.send

    def send_both(frame, stamp=None):
        """The depth image follows its picture. Frames are far apart, so that no earlier one can stand in."""
        message.header.stamp = Time(sec=1000 + 2 * rig.sent)
        send_picture(frame, message.header.stamp)
        time.sleep(0.003)
        publisher.publish(message)

    rig.send = send_both
    metres = rig.answer(topic="metres", until=lambda message: message.valid)
    assert (metres.free_range, metres.distances[0]) == (5, 2)
    found = rig.answer(topic="scan", until=lambda message: np.isinf(message.ranges).any())
    lens = Lens(np.array([[400.0, 0, 319.5], [0, 400, 179.5], [0, 0, 1]]))
    expected = scan(detector("edges")(rig.image, depth=depth), lens)
    assert np.array(found.ranges) == pytest.approx(expected.ranges, nan_ok=True)
    assert (found.header.frame_id, found.range_max) == ("camera_link", 5)
    assert (found.angle_min, found.angle_max) == pytest.approx((-np.arctan(0.8), np.arctan(0.8)), abs=0.02)
    assert any("2.0 m" in marker.text for marker in rig.answer(topic="markers").markers)

    rig.send = send_picture
    rig.send(rig.frame())
    rig.wait(lambda: rig.heard["scan"] and np.isnan(rig.heard["scan"][-1].ranges).all())
    rig.heard["scan"].clear()
    assert not rig.answer().safe_area  # though the sky is as open as at first
    assert not rig.answer(topic="metres").valid
    rig.diagnosis(DiagnosticStatus.ERROR, "none within 0.1 s")
    assert not rig.heard["scan"]

    rig.send, message.encoding = send_both, "mono8"
    for _ in range(3):
        assert not rig.answer().safe_area
    rig.diagnosis(DiagnosticStatus.ERROR, "must be 16UC1, mono16 or 32FC1")


def latch(sandbox, topic, message):
    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    (publisher := sandbox.node.create_publisher(type(message), topic, qos)).publish(message)
    return publisher


@pytest.mark.parametrize(("task", "quarters"), [("lanes", 1), ("rail", 2)])
def test_a_rolled_camera_that_is_known_from_tf_and_a_latched_calibration(task, quarters, sandbox):
    view = shot(task, CLEAR_SEED[task])
    camera, true = rolled(view, quarters), view.mounting(camera_x=1.5, camera_y=-0.2, camera_yaw=0.05)
    links = chain(replace(true, camera_roll=quarters * np.pi / 2))
    latch(sandbox, "camera_info", CameraInfo(**camera.info))
    latch(sandbox, "tf_static", TFMessage(transforms=links[1:]))
    rig = Rig(sandbox, task).plug_in().start()
    rig.image = camera.image
    for name, kind in {"metres": LaneMetres if task == "lanes" else TrackMetres, "mask": Image}.items():
        rig.listen(name, kind)
    rig.listen("overlay/compressed", CompressedImage)
    missing = (
        "no TF from 'base_footprint' to the image's frame 'camera', and no setting for camera_height and camera_pitch"
    )
    assert not rig.answer(topic="metres").valid
    # The cause is that of the latest frame, and the latched calibration may arrive after the first one.
    stream = sandbox.node.create_timer(0.2, lambda: rig.send(rig.frame(rig.noisy())))
    rig.wait(lambda: f"no metres: {missing}" in rig.node.log)
    stream.cancel()
    assert rig.diagnosis(DiagnosticStatus.OK, "")["metric_outputs"] == missing

    if task == "lanes":
        latch(sandbox, "tf_static", TFMessage(transforms=links[:1]))
    else:  # Some robots send even a fixed link on /tf.
        moving = sandbox.node.create_publisher(TFMessage, "tf", 1)
        sandbox.node.create_timer(0.1, lambda: moving.publish(TFMessage(transforms=links[:1])))
    metres = rig.answer(topic="metres", until=lambda message: message.valid)
    upright = detector(task)(view.image)
    expected = (lanes if task == "lanes" else rail).measure(upright, view.lens, true)
    number = "lateral_offset" if task == "lanes" else "safe_distance"
    assert getattr(metres, number) == pytest.approx(getattr(expected, number), rel=0.02, abs=0.01)

    record, mask = rig.record(), rig.answer(topic="mask")
    assert (record["height"], record["width"]) == (mask.height, mask.width) == camera.image.shape[:2]
    area = polygon_mask(np.array(record["safe_area"]), (mask.width, mask.height))
    assert (area != np.rot90(polygon_mask(upright.safe_area, upright.size), quarters)).sum() < 0.03 * area.sum()
    assert (np.array(mask.data) != np.rot90(upright.mask(), quarters).ravel()).mean() < 0.002
    assert record["limit"]["point"] == pytest.approx(camera.back.points(upright.limit.point, upright.size), abs=2)
    limit = rig.heard["limit"][-1]
    ends = true.on_ground(view.lens.rays(upright.safe_area))
    assert (limit.valid, limit.cause) == (True, upright.limit.cause)
    assert limit.distance == pytest.approx(np.linalg.norm(ends, axis=1).max(), rel=0.2)
    jpeg = rig.answer(topic="overlay/compressed").data
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == camera.image.shape
    assert rig.node.log.count("no metres") == 1


def test_an_absurd_calibration_gives_no_metres_and_a_diagnosis(sandbox):
    view = shot("lanes", CLEAR_SEED["lanes"])
    info, wrong = CameraInfo(**rolled(view, 0).info), view.mounting(0.09)
    publisher = latch(sandbox, "camera_info", info)
    rig = Rig(sandbox).plug_in().start(camera_height=wrong.camera_height, camera_pitch=wrong.camera_pitch)
    for name, kind in {"metres": LaneMetres, "safe_area": PolygonStamped, "limit": Limit}.items():
        rig.listen(name, kind)
    for words in "no metres: camera_pitch is", "is it for another size, such as 320x180":
        rig.wait(lambda words=words: rig.answer().safe_area and rig.statuses and words in rig.statuses[-1].message)
        assert rig.statuses[-1].level == DiagnosticStatus.WARN
        assert words in rig.node.log
        assert not rig.answer(topic="metres").valid
        assert not rig.answer(topic="limit").valid
        assert not rig.answer(topic="safe_area").polygon.points
        info.k[:6] = [info.k[0] / 2, 0, 159.5, 0, info.k[4] / 2, 89.5]
        publisher.publish(info)


def test_an_upside_down_edge_camera(sandbox):
    rig = Rig(sandbox, "edges").plug_in().start(camera_roll=3.14)
    upright, rig.image = detector("edges")(rig.image), rig.image[::-1, ::-1]
    assert np.array(rig.record()["safe_area"]) == pytest.approx((639, 359) - upright.safe_area, abs=0.011)
    rig.listen("safe_area", PolygonStamped)
    rig.calibrate(500.0)
    polygon = rig.answer(topic="safe_area", until=lambda message: message.polygon.points)
    assert (flat(polygon.polygon.points)[:, 1] > 0).mean() > 0.5  # The sky lies at the picture's foot.
