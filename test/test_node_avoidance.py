"""The heading and the times to contact through a real node, with the shipped weights."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Vector3, Vector3Stamped
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from perception_nodes.edges.data.flight import RADIUS_METRES, Flight
from perception_nodes.edges.data.world import GOAL, START
from perception_nodes.ros.harness.sandbox import Sandbox

from rig import Rig

EXAMPLE = Path(__file__).parents[1] / "examples/fly_course.py"


def test_the_example_arrives_where_flying_straight_would_not():
    assert len(EXAMPLE.read_text().splitlines()) < 80
    flight = Flight(1)
    assert flight.world.clearance(START, GOAL) < RADIUS_METRES
    with Sandbox() as sandbox:
        runpy.run_path(str(EXAMPLE))["fly"](flight, sandbox)
    assert flight.outcome == "arrived"


def test_the_heading_follows_a_goal_and_is_zero_without_one_that_is_usable():
    with Sandbox() as sandbox:
        rig = Rig(sandbox, "edges").plug_in().start()
        rig.listen("heading", Vector3Stamped)
        rig.listen("markers", MarkerArray)
        assert rig.answer(topic="heading").vector == Vector3()  # There is no calibration yet.
        assert rig.record()["heading"]
        rig.calibrate(400.0)
        goal, publisher = Vector3Stamped(), sandbox.node.create_publisher(Vector3Stamped, "goal", 1)
        sandbox.node.create_timer(0.05, lambda: publisher.publish(goal))
        for side in -1.0, 1.0:
            goal.vector = Vector3(x=side, y=-0.5, z=2.0)
            found = rig.answer(topic="heading", until=lambda message, side=side: message.vector.x * side > 0.1).vector
            assert np.linalg.norm([found.x, found.y, found.z]) == pytest.approx(1)
        assert "heading" in [marker.text for marker in rig.answer(topic="markers").markers]
        goal.header = Header(frame_id="map")
        rig.answer(topic="heading", until=lambda message: message.vector == Vector3())
        rig.diagnosis(DiagnosticStatus.ERROR, "the goal is in the frame 'map'")
