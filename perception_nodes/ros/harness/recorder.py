"""Recording a node's outputs to a bag."""

import re
from typing import Any

from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from perception_nodes import msg

_MSG_NAMES = {"float": "float32", "double": "float64", "boolean": "bool", "octet": "byte"}


def _definition(kind: Any) -> str:
    """The fields of a message's .msg file, which is not installed beside its Python class."""
    lines = []
    for name, text in kind.get_fields_and_field_types().items():
        text = re.sub(r"^sequence<(.*)>$", r"\1[]", text)
        lines.append(re.sub(r"^\w+", lambda word: _MSG_NAMES.get(word[0], word[0]), text) + f" {name}")
    return "\n".join(lines)


class Recorder:
    """The bag carries the definitions of our messages, so that it opens without this package."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._types = writer, get_typestore(Stores.ROS2_HUMBLE)
        self._connections: dict[str, Any] = {}
        for name, kind in vars(msg).items():
            if hasattr(kind, "get_fields_and_field_types"):
                self._types.register(get_types_from_msg(_definition(kind), f"perception_nodes/msg/{name}"))

    def write(self, topic: str, message: Any, recorded: int) -> None:
        if topic not in self._connections:
            kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=self._types)
        self._writer.write(self._connections[topic], recorded, serialize_message(message))
