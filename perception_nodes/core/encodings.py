"""From a ROS image message to BGR, for nodes and bags alike. Any object with the fields will do."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import check_size, decode_image, to_8_bits


class Layout(NamedTuple):
    channels: int
    to_bgr: int | None  # This is an OpenCV conversion code.
    depth: int = 1  # Each channel has this many bytes.
    rows: float = 1.0  # This many rows are stored for each row of the image.
    block: tuple[int, int] = (1, 1)  # The width and the height must be multiples of these.


# OpenCV names a Bayer pattern by its second row, from the second column.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_PLAIN = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    **{f"bayer_{order}": (1, code) for order, code in _BAYER.items()},
}
LAYOUTS = {
    **{f"{name}{8 * depth}": Layout(*plain, depth) for name, plain in _PLAIN.items() for depth in (1, 2)},
    "8UC1": Layout(*_PLAIN["mono"]),
    "8UC3": Layout(*_PLAIN["bgr"]),
    "8UC4": Layout(*_PLAIN["bgra"]),
    **dict.fromkeys(("yuv422", "uyvy"), Layout(2, cv2.COLOR_YUV2BGR_UYVY, block=(2, 1))),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), Layout(2, cv2.COLOR_YUV2BGR_YUY2, block=(2, 1))),
    "nv12": Layout(1, cv2.COLOR_YUV2BGR_NV12, rows=1.5, block=(2, 2)),
    "nv21": Layout(1, cv2.COLOR_YUV2BGR_NV21, rows=1.5, block=(2, 2)),
}
DEPTH_ENCODINGS = ("16UC1", "32FC1")


def decode_message(message: Any) -> Image:
    """Decode a `sensor_msgs/Image` or `CompressedImage`. The result may share the message's memory."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return _decode_compressed(message.format, data)
    layout = _layout(message.encoding)
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    if width % layout.block[0] or height % layout.block[1]:
        raise BadFrameError(f"{message.encoding} cannot have the odd size {width}x{height}")
    row_bytes, rows = width * layout.channels * layout.depth, int(height * layout.rows)
    if step < row_bytes:
        raise BadFrameError(f"the step is {step}, but a row of {width} {message.encoding} pixels has {row_bytes} bytes")
    if len(data) < rows * step:
        raise BadFrameError(f"the data is short: {len(data)} bytes, not {rows * step}")
    pixels = data[: rows * step].reshape(rows, step)[:, :row_bytes]
    if layout.depth == 2:
        words = np.ascontiguousarray(pixels).view(">u2" if message.is_bigendian else "<u2")
        pixels = to_8_bits(words.astype(np.uint16, copy=False))
    return _convert(pixels.reshape(rows, width, layout.channels), layout)


def _layout(encoding: str) -> Layout:
    if encoding in DEPTH_ENCODINGS:
        raise BadFrameError(f"{encoding} is a depth image, not a picture")
    if encoding not in LAYOUTS:
        raise BadFrameError(f"unknown encoding {encoding[:40]!r}")
    return LAYOUTS[encoding]


def _convert(pixels: Array, layout: Layout) -> Image:
    return pixels if layout.to_bgr is None else cv2.cvtColor(pixels, layout.to_bgr)


def _decode_compressed(description: str, data: Array) -> Image:
    # The first word is the camera's encoding. The payload decodes as BGR, unless it is a raw mosaic.
    camera = description.partition(";")[0].strip()
    if camera in DEPTH_ENCODINGS or "compressedDepth" in description:
        raise BadFrameError(f"{description[:40]} is a depth image, not a picture")
    image = decode_image(data.tobytes())
    if camera.startswith("bayer_") and "compressed bgr" not in description:
        return _convert(cv2.extractChannel(image, 0), _layout(camera))
    return image
