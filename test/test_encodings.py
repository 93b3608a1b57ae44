import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from perception_nodes.core.encodings import LAYOUTS, decode_message
from perception_nodes.core.errors import BadFrameError

from charts import CHART, COLOURS, PATCH, PIXELS, RECORDED, message


def patches(image):
    return image[PATCH // 2 :: PATCH, PATCH // 2 :: PATCH].astype(int)


def stretched(values, encoding):
    """A picture of 16 bits comes out spanning the levels from 30 to 230."""
    return 30 + (values - values.min()) * 200.0 / np.ptp(values) if encoding.endswith("16") else values


def compressed(data, description="jpeg"):
    return SimpleNamespace(format=description, data=bytes(data))


@pytest.mark.parametrize("encoding", LAYOUTS)
def test_the_chart_decodes_alike_in_every_encoding(encoding):
    grey = encoding.startswith("mono") or encoding == "8UC1"
    expected = patches(PIXELS["mono8"])[..., None] if grey else COLOURS
    for padding, big_endian in ((0, False), (3, False), (6, True)):
        image = decode_message(message(encoding, padding, big_endian))
        assert image.shape == CHART.shape
        assert image.dtype == np.uint8
        assert np.abs(patches(image) - stretched(expected, encoding)).max() <= 2


def test_we_agree_with_cv_bridge():
    recorded = np.load(RECORDED)
    assert {"rgb8", "mono16", "bayer_rggb8", "bayer_grbg16", "yuv422"} <= set(recorded)
    for encoding, theirs in recorded.items():
        assert np.abs(decode_message(message(encoding)).astype(int) - stretched(theirs, encoding)).max() <= 1, encoding


@pytest.mark.parametrize("encoding", ["nv12", "nv24"])
def test_a_step_that_counts_the_colour_plane(encoding):
    sent = message(encoding)
    other = SimpleNamespace(**vars(sent) | {"step": len(sent.data) // sent.height})
    assert np.array_equal(decode_message(other), decode_message(sent))


def test_twelve_bits_in_mono16():
    image = decode_message(message("mono16", pixels=PIXELS["mono16"] >> 4))
    assert np.abs(image[..., 0].astype(int) - stretched(PIXELS["mono8"], "mono16")).max() <= 1


@pytest.mark.parametrize(
    ("description", "suffix", "pixels"),
    [
        ("jpeg", ".jpg", "bgr8"),
        ("rgb8; jpeg compressed bgr8", ".jpg", "bgr8"),
        ("bgr16; png compressed bgr16", ".png", "bgr16"),
        ("bayer_rggb8; png compressed ", ".png", "bayer_rggb8"),
    ],
)
def test_compressed(description, suffix, pixels):
    data = cv2.imencode(suffix, PIXELS[pixels])[1]
    assert np.abs(patches(decode_message(compressed(data, description))) - stretched(COLOURS, pixels)).max() <= 8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": b"\0" * 10}, "short"),
        ({"step": 0}, "step is 0"),
        ({"width": 0}, "size is 0x"),
        ({"encoding": "jpeg2000"}, "unknown encoding"),
        ({"encoding": "h264"}, "H.264 video.*republish"),
        ({"format": "h265"}, "H.265 video.*republish"),
        ({"encoding": "16UC1"}, "depth image"),
        ({"encoding": "nv12", "height": 7}, "odd size"),
        ({"width": 10_000, "height": 10_000}, "50 megapixels"),
    ],
)
def test_a_bad_image_names_its_cause(change, cause):
    with pytest.raises(BadFrameError, match=cause):
        decode_message(SimpleNamespace(**vars(message("bgr8")) | change))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_cut_off_file_is_not_half_a_picture(suffix):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8))[1]
    for length in (0, 5, 100, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(BadFrameError):
            decode_message(compressed(data[:length]))


@pytest.mark.parametrize("side", [8_000, 30_000])
def test_a_huge_compressed_frame_is_refused_from_its_header(side):
    data = bytearray(cv2.imencode(".png", CHART)[1])
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(BadFrameError, match="50 megapixels"):
        decode_message(compressed(data, "png"))


def test_random_messages_decode_or_are_bad_frames():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(3000):
        width, height, step, length = (int(x) for x in rng.integers(0, (7, 7, 60, 400)))
        fields = {"width": width, "height": height, "step": step, "data": rng.bytes(length), "is_bigendian": length % 2}
        try:
            image = decode_message(SimpleNamespace(encoding=str(rng.choice(list(LAYOUTS))), **fields))
        except BadFrameError:
            outcomes.add("bad")
        else:
            outcomes.add("decoded")
            assert image.shape == (height, width, 3)
    assert outcomes == {"bad", "decoded"}
