"""A stand-in camera that plays a bag, a video or a folder of images at its own pace."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.sequence import SECOND
from perception_nodes.evaluation.inputs import open_input
from perception_nodes.io.bags import Bag, is_bag
from perception_nodes.io.calibration import LensOptions, RecordedCamera
from perception_nodes.ros.camera_input import OUR_PLAYER
from perception_nodes.ros.harness.calibration_output import CalibrationOutput
from perception_nodes.ros.harness.replay import from_bag
from perception_nodes.ros.messages import image_message

DISCOVERY_SECONDS = 0.5  # A subscriber needs this long to discover us in turn.


def _messages(path: Path, topic: str | None, logger: Any) -> Iterator[tuple[int, Image | CompressedImage]]:
    if is_bag(path):
        yield from ((recorded, from_bag(message)) for recorded, message in Bag(path, topic).messages())
        return
    for frame in open_input(path, sequence=True).frames:
        try:
            yield frame.stamp or 0, image_message(Header(frame_id="camera"), frame.decode())
        except BadFrameError as error:
            logger.warning(f"skipped {error}")


def play(path: Path, topic: str | None, lens: LensOptions, speed: float, loop: bool, ros_arguments: list[str]) -> None:
    """Publish on `image`, once somebody listens. A bag's frames keep their stamps; others get the present."""
    camera = RecordedCamera(path, topic, lens)
    rclpy.init(args=["perception", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
    node, publisher, own_stamps = rclpy.create_node(OUR_PLAYER), None, is_bag(path)
    try:
        calibration = CalibrationOutput(node, camera)
        while True:
            origin = None
            for recorded, message in _messages(path, topic, node.get_logger()):
                if publisher is None:
                    publisher = node.create_publisher(type(message), "image", 5)
                    calibration.publish(message)
                    while not publisher.get_subscription_count():
                        time.sleep(0.05)
                    time.sleep(DISCOVERY_SECONDS)
                due = recorded / SECOND / speed
                origin = time.monotonic() - due if origin is None else origin
                time.sleep(max(0.0, origin + due - time.monotonic()))
                if not own_stamps:
                    message.header.stamp = node.get_clock().now().to_msg()
                calibration.publish(message)
                publisher.publish(message)
            time.sleep(0.1 if loop else DISCOVERY_SECONDS)  # The last frame needs time to arrive.
            if not loop:
                return
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
