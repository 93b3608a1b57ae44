"""Timing each stage of a detector on one thread."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.images import resize
from perception_nodes.core.scenery.photos import Scenery
from perception_nodes.tasks import part

SCENES = 10
SEEDS = range(1000, 1100)
Timings = dict[str, list[float]]  # milliseconds for each frame, by stage


def milliseconds(action: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    value = action(*arguments, **keywords)
    return 1000 * (time.perf_counter() - start), value


@cache
def _scene(task: str, seed: int, height: int = 360) -> tuple[Image, Any]:
    scene: tuple[Image, Any] = part(task, "scenes").render(seed, (640, height), Scenery())
    return scene


def pictures(task: str, size: Size) -> list[Image]:
    return [resize(_scene(task, seed, 640 * size[1] // size[0])[0], size) for seed in SEEDS[:SCENES]]


@contextmanager
def _watched(kind: Any, alter: Callable[[Array], Array] | None = None) -> Iterator[list[tuple[float, float]]]:
    """When each run of a network began, and its milliseconds. A detector may run several on one frame."""
    runs, plain = [], kind.__call__

    def run(backend: Any, image: Image) -> list[Array]:
        start = time.perf_counter()
        maps = plain(backend, image)
        maps = [alter(each) for each in maps] if alter else maps
        runs.append((start, 1000 * (time.perf_counter() - start)))
        return maps

    with patch.object(kind, "__call__", run):
        yield runs


def time_result(detector: Any, images: Sequence[Image], alter: Callable[[Array], Array] | None = None) -> Timings:
    """From a picture to the result's JSON, and its three stages."""
    timings: Timings = defaultdict(list)
    detector(images[0])
    with _watched(type(detector.backend), alter) as runs:
        for image in images:
            runs.clear()
            start = time.perf_counter()
            detector(image).to_json()
            whole = 1000 * (time.perf_counter() - start)
            prepare = 1000 * (runs[0][0] - start) if runs else whole  # a blind frame reaches no network
            network = sum(took for _, took in runs)
            stages = {"prepare": prepare, "network": network, "geometry": whole - prepare - network, "result": whole}
            for name, took in stages.items():
                timings[name].append(took)
    return timings


def time_library(task: str, backend: str, images: Sequence[Image], rounds: int) -> Timings:
    """The result, then what each further output adds to it."""
    detector, (width, height) = part(task, "detector").Detector(backend=backend), size_of(images[0])
    timings = time_result(detector, list(images) * rounds)
    lens = Lens(np.array([[0.8 * width, 0, width / 2], [0, 0.8 * width, height / 2], [0, 0, 1]]))
    depth = np.linspace(12_000, 1000, height).astype(np.uint16)[:, None].repeat(width, axis=1)  # a floor
    for image in images:
        result = detector(image)
        for _ in range(rounds):
            for name in result.maps:
                timings[name].append(milliseconds(getattr(result, name))[0])
        timings["overlay"].append(milliseconds(result.overlay, image)[0])
        if task == "edges":
            took, result = milliseconds(detector, image, depth=depth)
            timings["result with depth"].append(took)
            timings["scan"].append(milliseconds(part(task, "scan").scan, result, lens)[0])
        else:
            mounting = Mounting(camera_height=1.5, camera_pitch=0.05)
            timings["metres"].append(milliseconds(part(task, "metres").measure, result, lens, mounting)[0])
    return timings


def time_hard_inputs(task: str, backend: str, size: Size, rounds: int) -> Timings:
    """The geometry's worst inputs. A network answers noise with little, so noise also stands in for its maps."""
    detector, rng = part(task, "detector").Detector(backend=backend), np.random.default_rng(0)

    def noisy(maps: Array) -> Array:
        grains = rng.random(maps.shape, np.float32)
        if maps.ndim < 3:
            return grains
        cell = int(rng.choice([1, 2, 4, 8]))
        planes = grains.reshape(-1, *maps.shape[-2:])
        return np.array([cv2.resize(plane[::cell, ::cell], size_of(plane)) for plane in planes]).reshape(maps.shape)

    cases = {"noise": [rng.integers(0, 256, (180, 320, 3), np.uint8) for _ in range(SCENES)]}
    if task == "rail":
        yards = sorted((_scene(task, seed) for seed in SEEDS), key=lambda scene: -len(scene[1].tracks))
        cases["yard"] = [image for image, _ in yards[:SCENES]]
        forks = (image for image, _ in yards[::-1] if detector(resize(image, size)).switches)
        cases["switch in view"] = list(islice(forks, SCENES))
    timings = {}
    for name, images in cases.items():
        if images:
            timings[name] = time_result(detector, [resize(image, size) for image in images] * rounds)["result"]
    return timings | {
        "noise as maps, geometry": time_result(detector, pictures(task, size) * rounds, noisy)["geometry"]
    }
