"""A small model of how Nav2's obstacle layer marks and clears a rolling costmap, after its `obstacle_layer.cpp`."""

import cv2
import numpy as np

SOURCE_DEFAULTS = {
    "marking": True,
    "clearing": False,
    "min_obstacle_height": 0.0,
    "max_obstacle_height": 0.0,
    "obstacle_max_range": 2.5,
    "raytrace_max_range": 3.0,
    "expected_update_rate": 0.0,
}


class Costmap:
    """Places are complex numbers, and a pose is a place and a yaw. `footprint` is a polygon in the robot's frame."""

    def __init__(self, parameters, footprint):
        layer = parameters[parameters["plugins"][0]]
        self.sources = [SOURCE_DEFAULTS | layer[name] for name in layer["observation_sources"].split()]
        self.cell, self.side, self.footprint = parameters["resolution"], parameters["width"], footprint
        self.lethal = np.zeros((round(self.side / self.cell),) * 2, bool)
        self.corner, self.latest = 0j, {}

    def hear(self, topic, points, pose, time):
        """Each source keeps only its latest cloud, in the map's frame."""
        for source in self.sources:
            if source["topic"].endswith(topic):
                kept = (points[:, 2] >= source["min_obstacle_height"]) & (points[:, 2] <= source["max_obstacle_height"])
                self.latest[source["topic"]] = (
                    pose[0],
                    pose[0] + points[kept, :2] @ (1, 1j) * np.exp(1j * pose[1]),
                    time,
                )

    def is_current(self, time):
        """The controller waits for a costmap that is not."""
        rates = [(source["expected_update_rate"], self.latest[source["topic"]][2]) for source in self.sources]
        return all(not period or time - heard <= period for period, heard in rates)

    def cells(self, places):
        places = (np.atleast_1d(places) - self.corner) / self.cell
        return np.floor([places.real, places.imag]).astype(int).T

    def update(self, pose):
        wanted = (pose[0] - self.side / 2 * (1 + 1j) - self.corner) / self.cell
        x, y = int(wanted.real), int(wanted.imag)
        self.corner += complex(x, y) * self.cell
        moved = cv2.warpAffine(self.lethal.view(np.uint8), np.float32([[1, 0, -x], [0, 1, -y]]), self.lethal.shape)
        self.lethal = moved.view(bool)
        heard = [
            (source, *self.latest[source["topic"]][:2]) for source in self.sources if source["topic"] in self.latest
        ]
        for source, origin, places in heard:
            if source["clearing"]:
                self._clear(origin, places, source["raytrace_max_range"])
        for source, origin, places in heard:
            if source["marking"]:
                cells = self.cells(places[np.abs(places - origin) <= source["obstacle_max_range"]])
                x, y = cells[((cells >= 0) & (cells < len(self.lethal))).all(axis=1)].T
                self.lethal[y, x] = True
        cv2.fillConvexPoly(self.lethal.view(np.uint8), self.cells(pose[0] + self.footprint * np.exp(1j * pose[1])), 0)

    def _clear(self, origin, places, reach):
        """Each ray is cut off at the map's border, and then traced by Bresenham's rule."""
        start, steps = origin - self.corner, places - origin
        share = np.ones(len(steps))
        for begin, step in (start.real, steps.real), (start.imag, steps.imag):
            room = np.where(step < 0, begin - 1e-9, self.side - 0.001 - begin)
            share = np.minimum(share, room / np.maximum(np.abs(step), 1e-12))
        first = self.cells(origin)[0]
        spans = np.unique(self.cells(origin + share * steps), axis=0) - first
        longer = np.abs(spans).max(axis=1)[:, None]
        counts = longer * np.minimum(1, np.ceil(reach / self.cell) / np.hypot(*spans.T))[:, None]
        taken = np.minimum(np.arange(longer.max() + 1), counts.astype(int))
        x, y = (
            at + np.sign(span) * ((taken * np.abs(span) + longer // 2) // longer)
            for at, span in zip(first, spans.T[:, :, None], strict=True)
        )
        self.lethal[y, x] = False

    def reachable(self, pose):
        """The places to which a robot that is only three cells wide could drive."""
        blocked = cv2.dilate(self.lethal.view(np.uint8), np.ones((3, 3), np.uint8))
        x, y = self.cells(pose[0])[0]
        parts = cv2.connectedComponents(1 - blocked, connectivity=4)[1]
        rows, columns = np.nonzero((parts == parts[y, x]) & (blocked == 0))
        return self.corner + self.cell * (columns + 0.5 + 1j * (rows + 0.5))
