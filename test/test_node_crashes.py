"""A node's own bugs. The node runs in this process, so that one can be planted."""

import pytest
import rclpy
from geometry_msgs.msg import PolygonStamped

from perception_nodes.lanes.metres import LaneMeter
from perception_nodes.ros import outputs
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.lane_node import LaneNode

from rig import Rig


@pytest.fixture
def rig():
    with Sandbox() as sandbox:
        settings = "stale_after:=1e6", "camera_height:=1.5", "camera_pitch:=0.1", "max_pitch_change:=0"
        names = f"__ns:={sandbox.namespace}", "lane_node:__node:=lanes"
        words = [w for flag, values in (("-p", settings), ("-r", names)) for value in values for w in (flag, value)]
        rclpy.init(args=["--ros-args", *words])
        node = LaneNode()
        node.trigger_configure()
        node.trigger_activate()
        sandbox.node.create_timer(0.005, lambda: rclpy.spin_once(node, timeout_sec=0))
        yield Rig(sandbox).plug_in()
        node.destroy_node()
        rclpy.shutdown()


def test_a_bug_anywhere_withdraws_the_area_and_logs_its_traceback(rig, monkeypatch, capfd):
    def bug(*_):
        raise ZeroDivisionError("planted")

    rig.listen("safe_area", PolygonStamped)
    rig.calibrate(500.0)
    for owner, name in (
        (LaneNode, "_detect"),
        (LaneNode, "_fill"),
        (LaneMeter, "__call__"),
        (LaneNode, "_publish_metres"),
        (outputs.Outputs, "publish_images"),
    ):
        rig.answer(topic="safe_area", until=lambda message: message.polygon.points)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, bug)
            result = rig.answer(until=lambda result: result.status == "stale")
            assert (result.reason, result.safe_area) == ("internal error: ZeroDivisionError: planted", [])
            rig.wait(lambda: not rig.heard["safe_area"][-1].polygon.points)
    log = capfd.readouterr().err
    assert 'raise ZeroDivisionError("planted")' in log
    assert "bad frame" not in log
