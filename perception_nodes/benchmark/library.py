"""Timing each stage of a detector on one thread."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.backends import Backend, Outputs
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.images import resize
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.edges.detector import EdgeDetector
from perception_nodes.edges.scan import scan
from perception_nodes.lanes.metres import measure as measure_lane
from perception_nodes.rail.metres import measure as measure_track
from perception_nodes.tasks import TASKS, AnyDetector

STAGES = "prepare", "network", "geometry"
SCENES = 10
SEEDS = range(1000, 1100)
T = TypeVar("T")
Timings = dict[str, list[float]]  # Each stage has its milliseconds for every frame.


def milliseconds(action: Callable[..., T], *arguments: Any, **keywords: Any) -> tuple[float, T]:
    start = time.perf_counter()
    value = action(*arguments, **keywords)
    return 1000 * (time.perf_counter() - start), value


@cache
def _scene(task: str, seed: int, height: int = 360) -> tuple[Image, Any]:
    return TASKS[task].offline().render(seed, (640, height), Assets(), 0.0)


def pictures(task: str, size: Size) -> list[Image]:
    return [resize(_scene(task, seed, 640 * size[1] // size[0])[0], size) for seed in SEEDS[:SCENES]]


class NoisyBackend:
    """A network answers noise with little, so here noise stands in for its maps."""

    def __init__(self, backend: Backend) -> None:
        self.card, self._backend, self._rng = backend.card, backend, np.random.default_rng(0)

    def __call__(self, image: Image) -> Outputs:
        return {name: self._noise(maps.shape) for name, maps in self._backend(image).items()}

    def _noise(self, shape: tuple[int, ...]) -> Array:
        cell, planes = int(self._rng.choice([1, 2, 4, 8])), self._rng.random(shape, np.float32).reshape(-1, *shape[-2:])
        return np.array([cv2.resize(plane[::cell, ::cell], size_of(plane)) for plane in planes]).reshape(shape)


def time_result(detector: AnyDetector, images: Sequence[Image]) -> Timings:
    """From a picture to the result's JSON, and the stages that the detector recorded on the way."""
    timings: Timings = defaultdict(list)
    detector(images[0])
    for image in images:
        whole, _ = milliseconds(lambda picture: detector(picture).to_json(), image)
        for stage in STAGES:
            timings[stage].append(1000 * detector.stopwatch.seconds[stage])
        timings["result"].append(whole)
    return timings


def time_library(task: str, backend: str, images: Sequence[Image], rounds: int) -> Timings:
    """The result, then what each further output adds to it."""
    detector, (width, height) = TASKS[task].detector(backend=backend), size_of(images[0])
    timings = time_result(detector, list(images) * rounds)
    lens = Lens(np.array([[0.8 * width, 0, width / 2], [0, 0.8 * width, height / 2], [0, 0, 1]]))
    depth = np.linspace(12_000, 1000, height).astype(np.uint16)[:, None].repeat(width, axis=1)  # This is a floor.
    for image in images:
        result = detector(image)
        for _ in range(rounds):
            for name in result.maps:
                timings[name].append(milliseconds(result.map, name)[0])
        timings["overlay"].append(milliseconds(result.overlay, image)[0])
        if isinstance(detector, EdgeDetector):
            took, deep = milliseconds(detector, image, depth=depth)
            timings["result with depth"].append(took)
            timings["scan"].append(milliseconds(scan, deep, lens)[0])
        else:
            measure = measure_lane if task == "lanes" else measure_track
            timings["metres"].append(
                milliseconds(measure, result, lens, Mounting(camera_height=1.5, camera_pitch=0.05))[0]
            )
    return timings


def time_hard_inputs(task: str, backend: str, size: Size, rounds: int) -> Timings:
    """The geometry's worst inputs."""
    detector, rng = TASKS[task].detector(backend=backend), np.random.default_rng(0)
    cases = {"noise": [rng.integers(0, 256, (180, 320, 3), np.uint8) for _ in range(SCENES)]}
    if task == "rail":
        yards = sorted((_scene(task, seed) for seed in SEEDS), key=lambda scene: -len(scene[1].tracks))
        cases["yard"] = [image for image, _ in yards[:SCENES]]
        forks = (image for image, _ in yards[::-1] if detector(resize(image, size)).to_json()["switches"])
        cases["switch in view"] = list(islice(forks, SCENES))
    timings = {}
    for name, images in cases.items():
        if images:
            timings[name] = time_result(detector, [resize(image, size) for image in images] * rounds)["result"]
    detector.backend = NoisyBackend(detector.backend)
    return timings | {"noise as maps, geometry": time_result(detector, pictures(task, size) * rounds)["geometry"]}
