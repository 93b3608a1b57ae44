"""Depth that is forgotten, absurd or frozen, through a real node process."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from perception_nodes.core.liveness import Arrival, Liveness
from perception_nodes.edges.depth import staleness
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import with_data

from rig import Rig


@pytest.fixture
def rig():
    with Sandbox() as sandbox:
        yield Rig(sandbox, "edges").plug_in().start()


def test_depth_that_cannot_be_trusted_is_unknown_with_the_cause(rig):
    rng, camera = np.random.default_rng(0), SimpleNamespace(scale=1, frozen=False)
    publisher = rig.sandbox.node.create_publisher(Image, "depth", 5)

    def send_picture(frame, stamp=None):
        frame.data, frame.header.stamp = rig.frame(rig.noisy()).data, Time(sec=1000 + 2 * rig.sent)
        rig.sent += 1
        rig.camera.publish(frame)

    def send_both(frame, stamp=None):
        depth = np.float32(camera.scale * (9 + (not camera.frozen) * rng.random((90, 160))))
        message = with_data(Image, depth, width=160, height=90, step=640, encoding="32FC1")
        message.header.stamp = Time(sec=1000 + 2 * rig.sent)
        publisher.publish(message)
        time.sleep(0.003)
        send_picture(frame)

    def answer(cause):
        return rig.answer(until=lambda message: cause in message.reason and message.status == "ok")

    rig.send = send_both
    rig.answer(until=lambda message: any(corner.y > 300 for corner in message.safe_area))  # Far ground is free too.

    camera.scale = 1000
    assert not answer("millimetres sent as 32FC1").safe_area
    rig.diagnosis(DiagnosticStatus.ERROR, "millimetres sent as 32FC1")

    camera.scale, camera.frozen = 1, True
    rig.call(SetParameters, "set_parameters", parameters=[Parameter("stale_after", value=0.5).to_parameter_msg()])
    assert not answer("depth: the camera is frozen").safe_area

    rig.sandbox.node.destroy_publisher(publisher)
    rig.send = send_picture
    for label in "deactivate", "activate":
        assert rig.call(ChangeState, "change_state", transition=Transition(label=label)).success
    assert not answer("none within").safe_area


def test_depth_staleness_where_measurements_repeat_and_not_where_there_are_none():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        kind, unit = [(np.float32, 1), (np.uint16, 1000)][seed % 2]
        scene = rng.uniform(0.5, 20, (48, 64)) * (rng.random((48, 64)) < rng.uniform(0.2, 1))
        live = [(unit * scene * rng.normal(1, 0.003, scene.shape)).astype(kind) for _ in range(30)]
        empty = np.full(scene.shape, 0 if seed % 2 else rng.choice([np.inf, np.nan]), kind)

        def last_verdict(images):
            liveness = Liveness()
            return [staleness(liveness, each, 1 + n / 30, Arrival(n / 30, None, 0.5)) for n, each in enumerate(images)][
                -1
            ]

        assert not last_verdict(live)
        assert not last_verdict([empty] * 30)
        assert "frozen" in last_verdict((live[: rng.integers(1, 4)] * 30)[:30])
