"""Playing a bag to a real node over DDS, one frame at a time, so that none is lost."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.data.tallies import Output
from perception_nodes.evaluation.outputs import Send
from perception_nodes.io.recording import Recording
from perception_nodes.ros.harness.recorder import Recorder
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import image_message, with_data
from perception_nodes.ros.nodes import NODES

# A 2 x 2 black PGM file.
_BLACK = b"P5 2 2 255 \0\0\0\0"


def from_bag(message: Any) -> Image | CompressedImage:
    """A frame that was read from a ROS 1 or ROS 2 bag, as an rclpy message with the same bytes."""
    stamp = Time(sec=message.header.stamp.sec, nanosec=message.header.stamp.nanosec)
    kind: type[Image | CompressedImage] = CompressedImage if hasattr(message, "format") else Image
    plain = {name: getattr(message, name) for name in kind.get_fields_and_field_types().keys() - {"header", "data"}}
    return with_data(kind, message.data, header=Header(stamp=stamp, frame_id=message.header.frame_id), **plain)


def to_record(value: Any) -> Any:
    """A result message, or a field of one, in the form of the library's `to_json()`."""
    if isinstance(value, msg.Pixel):
        return [value.x, value.y]
    if hasattr(value, "get_fields_and_field_types"):
        return {
            name: to_record(getattr(value, name)) for name in value.get_fields_and_field_types() if name != "header"
        }
    return [to_record(item) for item in value] if isinstance(value, list) else np.asarray(value).tolist()


def record_topics(task: str) -> dict[str, type]:
    """The topics that together carry a result's `to_json()`."""
    own = {name: kind for name, kind in NODES[task].own_topics if name in _ADDITIONS}
    return {"result": NODES[task].result_type, "limit": msg.Limit, **own}


def whole_record(messages: dict[str, Any]) -> dict[str, Any]:
    """The library's `to_json()`, from one frame's message on each of the `record_topics`."""
    record: dict[str, Any] = to_record(messages["result"])
    for name in _ADDITIONS.keys() & messages.keys():
        _ADDITIONS[name](record, messages[name])
    return record


def _add_limit(record: dict[str, Any], limit: msg.Limit) -> None:
    record["limit"] = {"cause": limit.cause, "point": to_record(limit.point) if limit.has_point else None}


def _add_kinds(record: dict[str, Any], message: msg.LaneKinds) -> None:
    for lane, kind in zip(record["lanes"], message.kinds, strict=True):
        lane |= {"kind": kind} if kind else {}


def _add_avoidance(record: dict[str, Any], message: msg.Avoidance) -> None:
    if not message.valid:
        return
    ahead, *times = (
        None if np.isnan(each) else round(each, 2) for each in (message.time_to_contact, *message.times_to_contact)
    )
    record |= {"time_to_contact": ahead, "heading": to_record(message.heading) if message.has_heading else None}
    for obstacle, number, seconds in zip(record["obstacles"], message.ids, times, strict=True):
        obstacle |= {"id": number, "time_to_contact": seconds}


# The result messages keep their fields, so that old bags play. Newer facts travel on these topics.
_ADDITIONS: dict[str, Callable[[dict[str, Any], Any], None]] = {
    "limit": _add_limit,
    "kinds": _add_kinds,
    "avoidance": _add_avoidance,
}


class LockStep:
    """Starts a node, and sends it one frame at a time."""

    def __init__(self, sandbox: Sandbox, task: str, parameters: dict[str, Any], compressed: bool = False) -> None:
        self._sandbox, self._maps = sandbox, NODES[task].detector_type.result_type.maps
        self.latest: dict[str, Any] = {}
        # The camera stops while a frame is scored, which must not end the sequence.
        self.node = sandbox.start(task, {**parameters, "stale_after": 1e6})
        self._camera = sandbox.node.create_publisher(CompressedImage if compressed else Image, "image", 1)
        self._topics = record_topics(task) | dict.fromkeys(self._maps, Image)
        for name, kind in self._topics.items():
            sandbox.node.create_subscription(kind, f"{task}/{name}", partial(self.latest.__setitem__, name), 10)
        self._connect(compressed)

    def _connect(self, compressed: bool) -> None:
        """Each side discovers the other in its own time. Only an answer on every topic proves both have."""
        self._sandbox.wait(self._camera.get_subscription_count, "the node to start")
        for attempt in count(1):
            header = Header(stamp=Time(nanosec=attempt), frame_id="probe")
            if compressed:
                self._camera.publish(CompressedImage(header=header, format="pgm", data=_BLACK))
            else:
                self._camera.publish(image_message(header, np.zeros((2, 2), np.uint8)))
            if self._sandbox.spin(partial(self._answered, header), 0.2 * attempt):
                return

    def _answered(self, header: Header) -> bool:
        return all(name in self.latest and self.latest[name].header == header for name in self._topics)

    def send(self, frame: Image | CompressedImage) -> tuple[Output, float]:
        """The node's output for a frame, and the seconds that it took to come."""
        self.latest.clear()
        start = time.perf_counter()
        self._camera.publish(frame)
        self._sandbox.wait(partial(self._answered, frame.header), "the node's result")
        seconds = time.perf_counter() - start
        record, images = whole_record(self.latest), {name: self.latest[name] for name in self._maps}
        maps = {name: np.frombuffer(m.data, np.uint8).reshape(m.height, m.width) for name, m in images.items()}
        return Output(record, {} if record["status"] == "bad_frame" else maps), seconds


@contextmanager
def node_for(task: str, parameters: dict[str, Any], recorder: Recorder | None, bag: Recording) -> Iterator[Send]:
    """A fresh node for a bag's frames. Its outputs are recorded at the times of their frames, under its usual name."""
    with Sandbox() as sandbox:
        node = LockStep(sandbox, task, parameters, bag.compressed)

        def send(message: Any, recorded: int, labelled: bool) -> tuple[Output, float]:
            answer = node.send(from_bag(message))
            if recorder:
                for name, output in node.latest.items():
                    recorder.write(f"/{NODES[task].default_name}/{name}", output, recorded)
            return answer

        yield send
