"""The example follower steers a rendered vehicle through the real node. `tools/closed_loop.py` makes the long runs."""

from dataclasses import replace

import numpy as np
from closed_loop import FOLLOWER, VEHICLES, driving


def test_a_car_keeps_its_lane_and_stops_when_it_must():
    car = replace(VEHICLES["car"], camera=replace(VEHICLES["car"].camera, size=(384, 216)), obstacle=(32.0, 1.5))
    with driving(car, seed=1) as drive:
        drive.pose = drive.world.course.pose(30.0, left=0.25)  # Here the first bend begins.
        assert drive.go(30) >= 30
        assert abs(drive.pose.yaw) > 0.1
        assert np.abs(drive.offsets).max() < 0.3
        assert abs(drive.offsets[-1]) < 0.1
        assert 1 < drive.meet_obstacle() < car.follower["stop_distance"] + 2
        braking = car.follower["speed"] ** 2 / (2 * car.acceleration)
        assert drive.stopping_distance("covered") < braking + 0.2 * car.follower["speed"]
        assert drive.stopping_distance("killed") < braking + 0.7 * car.follower["speed"]


def test_the_example_stays_short():
    assert len(FOLLOWER.read_text().splitlines()) < 80
