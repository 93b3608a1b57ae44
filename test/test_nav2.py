"""The fence and the shipped parameters, in a model of Nav2's obstacle layer."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from costmap import Costmap

from perception_nodes.core.camera import Mounting
from perception_nodes.core.polylines import between, no_points
from perception_nodes.ros.fence import FenceSettings, clearing_rays, fence

SHIPPED = yaml.safe_load((Path(__file__).parents[1] / "config/nav2_costmap.yaml").read_text())
PARAMETERS = SHIPPED["local_costmap"]["local_costmap"]["ros__parameters"]
# Each has a length behind and ahead of its origin, a width, a lane's width, and a costmap's side and cell.
ROBOTS = {
    "toy": (0.05, 0.15, 0.15, 0.35, 3, 0.01),
    "rover": (0.4, 0.4, 0.6, 1.5, PARAMETERS["width"], PARAMETERS["resolution"]),
    "car": (1.0, 3.5, 1.8, 3.5, 40, 0.1),
}


def costmap(robot, **changes):
    behind, ahead, width, _, side, cell = ROBOTS[robot]
    footprint = np.array([ahead, ahead, -behind, -behind]) + 0.5j * width * np.array([1, -1, -1, 1])
    return Costmap(PARAMETERS | {"width": side, "resolution": cell} | changes, footprint)


def lane(near, far, width, offset=0.0):
    along = np.linspace(near, far, 10)
    return between(*(np.column_stack([along, np.full(10, side * width / 2 - offset)]) for side in (1, -1)))


def show(grid, area, pose, time=0.0, camera_yaw=0.0, **settings):
    grid.hear("boundary", fence(area, Mounting(camera_yaw=camera_yaw), FenceSettings(**settings)), pose, time)
    grid.hear("clearing", clearing_rays(), pose, time)
    grid.update(pose)
    return (grid.reachable(pose) - pose[0]) * np.exp(-1j * pose[1])


@pytest.mark.parametrize("robot", ROBOTS)
def test_a_moving_robot_is_penned_in_its_way_and_no_old_fence_stays(robot):
    _, ahead, _, width, side, cell = ROBOTS[robot]
    rng, grid, place, yaw = np.random.default_rng(0), costmap(robot), 5 + 7j, 0.3
    for step in range(12):
        place, yaw = place + rng.uniform(0, 0.3) * width * np.exp(1j * yaw), yaw + rng.normal(0, 0.2)
        near, offset = ahead + rng.uniform(0.2, 0.8) * width, rng.uniform(-0.15, 0.15) * width
        far = rng.uniform(near + width, 0.45 * side + width)
        area = no_points() if step % 4 == 3 else lane(near, far, width, offset)
        reached = show(grid, area, (place, yaw))
        fresh = costmap(robot)
        fresh.corner = grid.corner
        show(fresh, area, (place, yaw))
        assert np.array_equal(grid.lethal, fresh.lethal)
        if len(area):
            assert min(far, side / 2) - 4 * cell < reached.real.max() < far
            assert reached.real.min() > -width
            assert np.abs(reached.imag).max() < width / 2 + abs(offset)
            assert np.abs(reached.imag + offset)[reached.real > near].max() < width / 2


@pytest.mark.parametrize(("robot", "stock"), [("toy", False), ("rover", False), ("rover", True), ("car", False)])
def test_with_nothing_safe_the_robot_is_blocked_just_outside_its_footprint(robot, stock):
    grid = costmap(robot, **({"width": 3, "resolution": 0.05} if stock else {}))
    reached = show(grid, no_points(), (2 - 1j, 1.0))
    assert 0 < np.abs(reached).max() < 1.2 * np.abs(grid.footprint).max()


def test_the_fence_follows_a_rear_camera_and_the_robots_stated_size():
    reached = show(costmap("rover"), -lane(1, 5, 1.5), (0j, 0.0), camera_yaw=np.pi, fence_width=3.0, fence_behind=4.0)
    assert (reached.real.min(), reached.real.max(), reached.imag.max()) == pytest.approx((-5, 4, 1.5), abs=0.15)


def test_the_rays_reach_every_cell_of_the_largest_stated_map():
    grid = costmap("car")
    assert len(grid.lethal) == 400
    for yaw in 0.0, 0.4:
        grid.update((0j, yaw))
        grid.lethal[:] = True
        grid.hear("clearing", clearing_rays(), (0j, yaw), 0)
        grid.update((0j, yaw))
        assert not grid.lethal.any()


def test_a_dead_node_is_noticed():
    show(grid := costmap("rover"), lane(1, 5, 1.5), (0j, 0.0), time=10.0)
    assert (grid.is_current(10.2), grid.is_current(11.0)) == (True, False)
