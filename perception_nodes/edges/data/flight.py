"""A multirotor on a rendered course, for flying in a closed loop."""

from typing import Literal

import numpy as np

from perception_nodes.core.arrays import Array, Image
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.edges.data.views import Camera, view
from perception_nodes.edges.data.world import GOAL, START, course

RADIUS_METRES = 0.3
ARRIVAL_METRES = 2.0  # This is measured over the ground.
MAX_TURN_RADIANS_A_SECOND = 1.5
LAG_SECONDS = 0.25  # Its velocity follows a command with this time constant.
MAX_SECONDS = 30.0
Outcome = Literal["arrived", "contact", "timeout"]


class Flight:
    """It starts at rest and faces its goal, 50 m away. Its camera is level, and looks where its nose points."""

    def __init__(self, seed: int, assets: Assets | None = None) -> None:
        self.world, self.camera = course(seed, assets or Assets()), Camera(START)
        self.seconds, self._velocity = 0.0, np.zeros(3)
        self.outcome: Outcome | None = None

    def picture(self) -> Image:
        return view(self.world, self.camera).image

    @property
    def goal(self) -> Array:
        """The way to the goal in the optical frame, as satellite navigation would give it."""
        return np.asarray(self.camera.axes @ (GOAL - self.camera.position))

    def fly(self, velocity: Array, turn: float, seconds: float) -> None:
        """`velocity` is metres a second in the optical frame, and `turn` radians a second to the left."""
        self._velocity += (velocity @ self.camera.axes - self._velocity) * -np.expm1(-seconds / LAG_SECONDS)
        start = self.camera.position
        end = start + self._velocity * seconds
        turn = float(np.clip(turn, -MAX_TURN_RADIANS_A_SECOND, MAX_TURN_RADIANS_A_SECOND))
        self.camera, self.seconds = Camera(end, self.camera.yaw + turn * seconds), self.seconds + seconds
        if self.world.clearance(start, end) < RADIUS_METRES:
            self.outcome = "contact"
        elif np.linalg.norm((GOAL - end)[:2]) < ARRIVAL_METRES:
            self.outcome = "arrived"
        elif self.seconds > MAX_SECONDS:
            self.outcome = "timeout"
