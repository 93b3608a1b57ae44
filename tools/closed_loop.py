"""A rendered vehicle, steered by examples/lane_follower.py through the real lane node over DDS.

.venv/bin/python tools/closed_loop.py car     # 2 km of road, and then three stops
.venv/bin/python tools/closed_loop.py toy     # ten laps, and the same stops
"""

from __future__ import annotations

import json
import math
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.time import Time
from rosgraph_msgs.msg import Clock  # type: ignore[import-untyped]
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from perception_nodes.core.errors import PerceptionError
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.io.calibration import Intrinsics
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.styles import make_world
from perception_nodes.lanes.data.world import Obstacle, World
from perception_nodes.ros.harness.sandbox import NodeProcess, Sandbox
from perception_nodes.ros.messages import image_message

FOLLOWER = Path(__file__).parents[1] / "examples/lane_follower.py"
PERIOD_SECONDS = 0.1
STEERING_LAG_SECONDS = 0.15
PATIENCE_SECONDS = 60.0
STANDING_FRAMES = 15  # A vehicle that stands for this long has stopped for good.


@dataclass(frozen=True)
class Vehicle:
    camera: Camera
    front: float  # Its front is this many metres ahead of the camera.
    acceleration: float  # It can speed up and brake at this many m/s².
    follower: dict[str, float]
    world: Callable[[int], World]
    journey: Callable[[Course], float]  # It gives the metres that a whole run covers.
    obstacle: tuple[float, float]  # It stands this many metres ahead, and is this high.


def _road(seed: int) -> World:
    """Straights and bends with radii down to 150 m."""
    rng = np.random.default_rng(seed)
    bends = [(rng.uniform(60, 140), side * rng.choice([0, 0.4, 0.7, 1]) / 150) for side in (1, -1) * 18]
    return make_world(seed, Course.of([(30, 0), *bends]), lane_width=3.5, style="road", lanes=(1, 0))


def _track(seed: int) -> World:
    return make_world(seed, Course.loop(radius=0.5, straight=1.0), lane_width=0.35, style="track", lanes=(0, 0))


VEHICLES = {
    "car": Vehicle(
        Camera((480, 270), fov=70, height=1.4, pitch=0.08),
        front=2.0,
        acceleration=6.0,
        follower={"speed": 12.0, "braking": 3.0, "look_ahead": 8.0, "stop_distance": 7.0},
        world=_road,
        journey=lambda course: 2000.0,
        obstacle=(45.0, 1.5),
    ),
    "toy": Vehicle(
        Camera((320, 240), fov=110, height=0.15, pitch=0.45),
        front=0.05,
        acceleration=3.0,
        follower={"speed": 0.4, "braking": 1.0, "look_ahead": 0.3, "stop_distance": 0.25},
        world=_track,
        journey=lambda course: 10 * course.length,
        obstacle=(1.2, 0.1),
    ),
}


class Drive:
    """Simulated time waits for each command, which then acts one frame later, through a lagging steering."""

    def __init__(self, sandbox: Sandbox, node: NodeProcess, vehicle: Vehicle, seed: int) -> None:
        self.sandbox, self.node, self.vehicle, self.world = sandbox, node, vehicle, vehicle.world(seed)
        self.pose = self.world.course.pose(0.0)
        self.speed = self.travelled = self._curvature = 0.0
        self.offsets: list[float] = []
        self.covered = False
        self._frames, self._rng = 0, np.random.default_rng(seed)
        self._commands: list[Twist] = []
        self._command = Twist()
        self._clock = sandbox.node.create_publisher(Clock, "clock", 1)
        self._info = sandbox.node.create_publisher(CameraInfo, "camera_info", 1)
        self._camera = sandbox.node.create_publisher(Image, "image", 1)
        sandbox.node.create_subscription(Twist, "cmd_vel", self._commands.append, 10)
        sandbox.wait(self._ready, "the follower's first command", PATIENCE_SECONDS)

    def _ready(self) -> bool:
        self._commands.clear()
        self._show()
        if not self.sandbox.spin(lambda: any(command.linear.x for command in self._commands), 0.3):
            return False
        self.sandbox.spin(lambda: False, 0.5)  # The answers to earlier frames may still be under way.
        return True

    def _show(self) -> None:
        self._frames += 1
        camera, stamp = self.vehicle.camera, Time(seconds=self._frames * PERIOD_SECONDS).to_msg()
        picture = self.world.render(self.pose, camera)[0]
        picture = (picture // 40 if self.covered else picture) ^ self._rng.integers(0, 4, picture.shape, np.uint8)
        header, lens = Header(stamp=stamp, frame_id="camera"), asdict(Intrinsics.of_view(camera.fov, camera.size))
        self._clock.publish(Clock(clock=stamp))
        self._info.publish(CameraInfo(header=header, **{name: lens[name] for name in ("width", "height", "k")}))
        self._camera.publish(image_message(header, picture))

    def step(self) -> None:
        self._commands.clear()
        self._show()
        # With the node dead, the follower is silent until its timeout has passed in simulated time.
        alive = self.node.process.poll() is None
        if not self.sandbox.spin(lambda: self._commands, PATIENCE_SECONDS if alive else 0.5) and alive:
            raise PerceptionError(f"no command came; the node said: {self.node.log}")
        self._move(self._command)
        self._command = self._commands[-1] if self._commands else self._command

    def _move(self, command: Twist) -> None:
        if command.linear.x:
            wanted = command.angular.z / command.linear.x
            self._curvature += (wanted - self._curvature) * (1 - math.exp(-PERIOD_SECONDS / STEERING_LAG_SECONDS))
        most = self.vehicle.acceleration * PERIOD_SECONDS
        before, self.speed = self.speed, min(max(command.linear.x, self.speed - most), self.speed + most)
        length = (before + self.speed) / 2 * PERIOD_SECONDS
        (x, y, yaw), turn = self.pose, length * self._curvature
        self.pose = type(self.pose)(
            x + length * math.cos(yaw + turn / 2), y + length * math.sin(yaw + turn / 2), yaw + turn
        )
        self.travelled += length
        self.offsets.append(self.world.course.locate(self.pose)[1])

    def go(self, metres: float) -> float:
        """Drive on until the vehicle has covered these metres or stopped, and give the metres covered."""
        start, standing = self.travelled, 0
        while self.travelled - start < metres and standing < STANDING_FRAMES:
            self.step()
            standing = 0 if self.speed else standing + 1
        return self.travelled - start

    def meet_obstacle(self) -> float:
        """The metres that are left between the vehicle's front and an obstacle in its lane, once it has stopped."""
        (ahead, height), course = self.vehicle.obstacle, self.world.course
        along = course.locate(self.pose)[0] + ahead
        self.world.obstacles.append(Obstacle(along, 0.0, height, Assets().cutout(self._rng, "vehicles")))
        gap = ahead - self.vehicle.front - self.go(ahead)
        self.world.obstacles.pop()
        return gap

    def stopping_distance(self, fault: str) -> float:
        """The metres that it covers from full speed, after its lens is `covered` or its node is `killed`."""
        speed = self.vehicle.follower["speed"]
        self.go(speed**2 / self.vehicle.acceleration + speed / 2)
        if not self.speed:
            raise PerceptionError("the vehicle did not start again")
        self.covered = fault == "covered"
        if fault == "killed":
            self.node.process.kill()
            self.node.process.wait()
        distance, self.covered = self.go(10 * speed), False
        return distance


def _ros_arguments(sandbox: Sandbox, parameters: dict[str, float | str]) -> list[str]:
    names = [f"__ns:={sandbox.namespace}", *(f"{n}:={sandbox.namespace}{n}" for n in ("/clock", "/diagnostics"))]
    values = [f"{name}:={json.dumps(value)}" for name, value in {"use_sim_time": True, **parameters}.items()]
    return [word for flag, texts in (("-r", names), ("-p", values)) for text in texts for word in (flag, text)]


@contextmanager
def driving(vehicle: Vehicle, seed: int, model: str = "") -> Iterator[Drive]:
    with Sandbox() as sandbox:
        # The node's watchdog runs on the wall's clock, and the renderer may keep it waiting.
        mounting = {"camera_height": vehicle.camera.height, "camera_pitch": vehicle.camera.pitch}
        node = NodeProcess("lanes", _ros_arguments(sandbox, {**mounting, "stale_after": 1e6, "model": model}))
        follower = subprocess.Popen(
            [sys.executable, FOLLOWER, "--ros-args", *_ros_arguments(sandbox, {**vehicle.follower})]
        )
        try:
            yield Drive(sandbox, node, vehicle, seed)
        finally:
            follower.kill()  # rclpy can miss a SIGTERM, and would then wait for ever.
            follower.wait()
            node.close()


def main() -> None:
    parser = ArgumentParser(description="Drive a rendered vehicle with the lane node and the example follower.")
    parser.add_argument("vehicle", choices=VEHICLES)
    parser.add_argument("--seed", type=int, default=0, help="it picks the road and its look")
    parser.add_argument("--model", default="", help="a model file, in place of the shipped one")
    options = parser.parse_args()
    vehicle = VEHICLES[options.vehicle]
    with driving(vehicle, options.seed, options.model) as drive:
        wanted = vehicle.journey(drive.world.course)
        print(f"{drive.go(wanted):.1f} m of {wanted:.1f}, in {len(drive.offsets)} frames")
        print(f"metres off the centre: {np.abs(drive.offsets).mean():.3f}, at most {np.abs(drive.offsets).max():.3f}")
        print(f"stopped {drive.meet_obstacle():.2f} m before an obstacle")
        for fault, words in ("covered", "the lens was covered"), ("killed", "the node was killed"):
            print(f"stopped {drive.stopping_distance(fault):.2f} m after {words}")


if __name__ == "__main__":
    main()
