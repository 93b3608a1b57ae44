"""The edge network's maps for one frame, as the rules need them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY, Mask, Size, size_of
from perception_nodes.core.detector import Frame
from perception_nodes.edges.depth import Depth
from perception_nodes.edges.geometry import thin_gaps
from perception_nodes.edges.nearness import log_nearness
from perception_nodes.edges.safe_area import Sky, has_context, small_things
from perception_nodes.edges.spanning_wires import spanning_wires, with_wires
from perception_nodes.edges.things import Layout, find_things, near_first

LIKELY = 0.5
MIN_EDGE_STRENGTH = 40  # This is of 255, and low, so that an outline has few gaps.
WIRE_CELLS = 5  # Against the sky, a wire is thinner than this.


@dataclass(frozen=True)
class EdgeMaps:
    """`strength` has the size of the network's input. The others have a cell for each 2 x 2 pixels of it."""

    strength: Mask  # It goes from 0 to 255.
    sky: Sky
    ground: Mask  # This is a probability.
    solid: Mask
    small: Mask  # These cells pass for sky, and hold a speck.
    unseen: Mask

    @classmethod
    def of(cls, frame: Frame) -> EdgeMaps:
        (edges,), (obstacle, sky_score, ground) = frame.outputs["strength"], frame.outputs["space"]
        # The four pixels of a cell are predicted apart; unblurred, their ripple would double the crests.
        strength = cv2.convertScaleAbs(cv2.GaussianBlur(edges, (3, 3), 0), alpha=255)
        # A drop in front of the sky looks like a cloud, so no direction is trusted through a wet lens.
        unseen = frame.unseen.on(size_of(ground)) | frame.unseen.may_be_wet
        sky = Sky.of(sky_score, frame.small)
        return cls(strength, sky, ground, obstacle >= LIKELY, small_things(sky), unseen)

    @property
    def grid(self) -> Size:
        return size_of(self.ground)

    def space(self, depth: Depth | None = None, free_range: float = 0.0) -> Mask:
        """SKY, open GROUND, or OBSTACLE for all else."""
        space = (self.sky.score >= LIKELY) * np.uint8(SKY * has_context(self.sky))
        space += (self.ground > LIKELY) * np.uint8(GROUND)
        space[self.unseen] = OBSTACLE
        if depth:
            space[(depth.nearest < free_range) & (space == SKY)] = OBSTACLE
        return np.asarray(space)

    def layout(self, frame: Frame, depth: Depth | None, free_range: float) -> Layout:
        """For a frame whose network gives nearness."""
        # Advice needs no proof, so through a wet lens it only shuns the drops that were found.
        located = replace(self, unseen=frame.unseen.on(self.grid))
        open_sky = (located.space(depth, free_range) == SKY) & ~self.small
        nearness = log_nearness(frame.outputs["nearness"][0], open_sky)
        front = cv2.resize(frame.outputs["front"][0], self.grid) >= LIKELY
        edges = cv2.dilate(self.strength, np.ones((3, 3), np.uint8))[::2, ::2] > MIN_EDGE_STRENGTH
        sky_gaps = thin_gaps(open_sky, WIRE_CELLS)
        wires = spanning_wires(frame.small, self.strength, sky_gaps)
        things = with_wires(find_things(nearness, front, edges, self.solid | self.small, open_sky, sky_gaps), wires)
        unseen = located.unseen | frame.unseen.in_the_way(self.grid)
        things = near_first(things, depth, free_range)
        return Layout(nearness, open_sky, sky_gaps, self.ground > LIKELY, edges, wires, unseen, things, depth)
