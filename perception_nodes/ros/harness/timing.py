"""Timing real node processes, for the benchmark."""

import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from perception_nodes.benchmark.library import Timings, milliseconds
from perception_nodes.core.arrays import Array
from perception_nodes.core.sequence import SECOND
from perception_nodes.io.bags import Bag
from perception_nodes.io.packing import new_bag
from perception_nodes.ros.harness.recorder import Recorder
from perception_nodes.ros.harness.replay import LockStep, from_bag
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import image_message
from perception_nodes.ros.nodes import NODES
from perception_nodes.ros.start import keep_freed_memory

SETTLE_SECONDS = 0.003  # A node's CPU time is only booked once it has gone back to sleep.


def _frames(images: Sequence[Array], step: int = 2 * SECOND) -> list[Any]:
    stamps = (divmod(SECOND + n * step, SECOND) for n in range(len(images)))
    return [
        image_message(Header(stamp=Time(sec=sec, nanosec=nanosec)), image)
        for (sec, nanosec), image in zip(stamps, images, strict=True)
    ]


class Watched:
    """A node with `result` and `mask` subscribed. They stay bytes, so that this process takes little of the time."""

    def __init__(self, sandbox: Sandbox, task: str, backend: str) -> None:
        self.heard: dict[str, list[tuple[float, bytes]]] = {"result": [], "mask": []}
        node = sandbox.start(task, {"stale_after": 1e6, "backend": backend})
        self._process = Path(f"/proc/{node.process.pid}")
        for name, kind in ("result", NODES[task].result_type), ("mask", Image):
            sandbox.node.create_subscription(kind, f"{task}/{name}", partial(self._hear, name), 10, raw=True)

    def _hear(self, name: str, data: bytes) -> None:
        self.heard[name].append((time.perf_counter(), data if name == "result" else b""))

    def answered(self) -> bool:
        return all(self.heard.values())

    def clear(self) -> None:
        for messages in self.heard.values():
            messages.clear()

    def cpu_milliseconds(self) -> float:
        return sum(int(path.read_text().split()[0]) for path in self._process.glob("task/*/schedstat")) / 1e6

    def megabytes(self) -> tuple[float, float]:
        """Its peak resident memory, and the part of that which is DDS's shared memory."""
        status = (self._process / "status").read_text()
        peak, shared = (int(re.findall(rf"{name}:\s*(\d+)", status)[0]) / 1024 for name in ("VmHWM", "RssShmem"))
        return peak, shared


def _connect(sandbox: Sandbox, nodes: list[Watched], frame: Any) -> tuple[Any, float]:
    """A camera that each node has answered, and when the first answer came."""
    keep_freed_memory()
    camera = sandbox.node.create_publisher(Image, "image", 5)
    sandbox.wait(lambda: camera.get_subscription_count() == len(nodes), "the nodes to start")
    while not all(node.answered() for node in nodes):
        camera.publish(frame)
        sandbox.spin(lambda: False, 1 / 30)
    first = nodes[0].heard["result"][0][0]
    while any(node.answered() for node in nodes):  # Wait until the last of those frames is worked off.
        for node in nodes:
            node.clear()
        sandbox.spin(lambda: False, 0.3)
    return camera, first


def time_start(task: str, backend: str, images: Sequence[Array]) -> tuple[float, float, float]:
    """Milliseconds from starting the process to its first result; then its `megabytes` after a second of frames."""
    frames = _frames(images)
    with Sandbox() as sandbox:
        start, node = time.perf_counter(), Watched(sandbox, task, backend)
        camera, first = _connect(sandbox, [node], frames[0])
        for frame in islice(cycle(frames), 30):
            node.clear()
            camera.publish(frame)
            sandbox.wait(node.answered, "the node's result")
        return 1000 * (first - start), *node.megabytes()


def time_node(task: str, backend: str, images: Sequence[Array], rounds: int) -> Timings:
    """A frame's way from another process and back, beside the detector's time on that frame in this one."""
    detector, frames = NODES[task].detector_type(backend=backend), _frames(images)
    timings: Timings = defaultdict(list)
    with Sandbox() as sandbox:
        node = Watched(sandbox, task, backend)
        camera, _ = _connect(sandbox, [node], frames[0])
        # Serialised beforehand, as a camera driver in C++ would send them.
        for image, frame in list(zip(images, map(serialize_message, frames), strict=True)) * rounds:
            node.clear()
            cpu, start = node.cpu_milliseconds(), time.perf_counter()
            camera.publish(frame)
            sandbox.wait(node.answered, "the node's result")
            trip = 1000 * (max(messages[0][0] for messages in node.heard.values()) - start)
            time.sleep(SETTLE_SECONDS)
            cpu, own = node.cpu_milliseconds() - cpu, time.thread_time()
            took, _ = milliseconds(detector, image)
            own = 1000 * (time.thread_time() - own)
            for name, value in (
                ("detector", took),
                ("round trip", trip),
                ("extra", trip - took),
                ("extra CPU", cpu - own),
            ):
                timings[name].append(value)
    return timings


def time_replay(task: str, backend: str, images: Sequence[Array], rounds: int) -> list[float]:
    """From one frame to the next, as `evaluate --bag` reads a bag, sends it to a node and takes in every map."""
    with tempfile.TemporaryDirectory() as folder, Sandbox() as sandbox:
        with new_bag(Path(folder, "bag")) as writer:
            recorder = Recorder(writer)
            for number, frame in enumerate(_frames(images)):
                recorder.write("/image", frame, number)
        node, bag, moments = (
            LockStep(sandbox, task, {"backend": backend}),
            Bag(Path(folder, "bag")),
            [time.perf_counter()],
        )
        for _ in range(rounds):
            for _, message in bag.messages():
                node.send(from_bag(message))
                moments.append(time.perf_counter())
    return [1000 * (later - earlier) for earlier, later in pairwise(moments)]


def time_together(tasks: Sequence[str], backend: str, images: Sequence[Array], rate: int, seconds: float) -> Timings:
    """The age of each result that came, where all nodes share a camera which does not wait for them."""
    frames, sent = _frames(images), {}
    with Sandbox() as sandbox:
        nodes = [Watched(sandbox, task, backend) for task in tasks]
        camera, _ = _connect(sandbox, nodes, frames[0])
        start = time.perf_counter()
        for number in range(round(rate * seconds)):
            sandbox.spin(lambda: False, start + number / rate - time.perf_counter())
            frame = frames[number // rate % len(frames)]  # The scene changes once a second.
            stamp = frame.header.stamp.sec, frame.header.stamp.nanosec = divmod(number * SECOND // rate, SECOND)
            sent[stamp] = time.perf_counter()
            camera.publish(frame)
        sandbox.spin(lambda: False, 0.1)
    ages: Timings = {task: [] for task in tasks}
    for task, node in zip(tasks, nodes, strict=True):
        for heard, data in node.heard["result"]:
            time_ = deserialize_message(data, NODES[task].result_type).header.stamp
            # What came after a camera that fell behind should have stopped does not count towards the rate.
            if heard < start + seconds + 0.1:
                ages[task].append(1000 * (heard - sent[time_.sec, time_.nanosec]))
    return ages
