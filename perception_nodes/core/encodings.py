"""From a ROS image message to BGR, for nodes and bags alike. Any object with the fields will do."""

import re
from typing import Any, NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import check_size, decode_image
from perception_nodes.core.levels import to_8_bits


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
    "nv24": Layout(1, None, rows=3),
}
DEPTH_ENCODINGS = ("16UC1", "32FC1")
# The words by which a message's format names a video codec or its encoder, such as libx264 and hevc_nvenc.
VIDEO_CODECS = {"h264": r"[hx]\.?264|\bavc", "hevc": r"[hx]\.?265|hevc", "av1": r"av1", "vp9": r"vp9"}
# From Y, U, V and 1 to blue, green and red, by BT.601 with its limited range, as OpenCV does for the other YUV forms.
_YUV_TO_BGR = np.array([[1.164, 2.018, 0, -276.9], [1.164, -0.391, -0.813, 135.5], [1.164, 0, 1.596, -222.9]])


def video_codec(description: str) -> str | None:
    """FFmpeg's name for the codec, if the format of a compressed message is a video stream."""
    return next((codec for codec, words in VIDEO_CODECS.items() if re.search(words, description.lower())), None)


def video_refusal(codec: str) -> str:
    """What a node says of a camera that sends video."""
    name = {"h264": "H.264", "hevc": "H.265"}.get(codec, codec.upper())
    cure = "have the camera send raw or JPEG images, or decode the stream with `image_transport republish`"
    return f"the stream is {name} video ({codec}), which a node does not decode; {cure}"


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
    if len(data) == height * step == rows * row_bytes:
        step = row_bytes  # Some drivers spread the bytes of the colour plane over the picture's rows.
    if len(data) < rows * step:
        raise BadFrameError(f"the data is short: {len(data)} bytes, not {rows * step}")
    stored = data[: rows * step].reshape(rows, step)
    if message.encoding == "nv24":
        return _decode_nv24(stored, width, height)
    pixels = stored[:, :row_bytes]
    if layout.depth == 1:
        return _convert(pixels.reshape(rows, width, layout.channels), layout)
    words = np.ascontiguousarray(pixels).view(">u2" if message.is_bigendian else "<u2").astype(np.uint16, copy=False)
    # Neither alpha nor the pattern of a mosaic may count for the levels.
    return to_8_bits(_convert(words.reshape(rows, width, layout.channels), layout))


def _decode_nv24(stored: Array, width: int, height: int) -> Image:
    """A plane of Y, then one with a U and a V for each pixel, whose rows are twice as long."""
    chroma = stored[height:].reshape(height, -1, 2)[:, :width]
    return cv2.transform(cv2.merge([stored[:height, :width], chroma]), _YUV_TO_BGR)


def _layout(encoding: str) -> Layout:
    if encoding in DEPTH_ENCODINGS:
        raise BadFrameError(f"{encoding} is a depth image, not a picture")
    if encoding not in LAYOUTS:
        if codec := video_codec(encoding):
            raise BadFrameError(video_refusal(codec))
        raise BadFrameError(f"unknown encoding {encoding[:40]!r}")
    return LAYOUTS[encoding]


def _convert(pixels: Array, layout: Layout) -> Image:
    return pixels if layout.to_bgr is None else cv2.cvtColor(pixels, layout.to_bgr)


def _decode_compressed(description: str, data: Array) -> Image:
    # The first word is the camera's encoding. The payload decodes as BGR, unless it is a raw mosaic.
    camera = description.partition(";")[0].strip()
    if camera in DEPTH_ENCODINGS or "compressedDepth" in description:
        raise BadFrameError(f"{description[:40]} is a depth image, not a picture")
    try:
        image = decode_image(data.tobytes())
    except BadFrameError:
        if codec := video_codec(description):
            raise BadFrameError(video_refusal(codec)) from None
        raise
    if camera.startswith("bayer_") and "compressed bgr" not in description:
        return _convert(cv2.extractChannel(image, 0), _layout(camera))
    return image
