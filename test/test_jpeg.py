"""A JPEG that lost data is a bad frame, and the odd ones that cameras send are not."""

import io
import re
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest

from perception_nodes.core.encodings import decode_message
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import decode_image

from helpers import read_jsonl, scene

END = b"\xff\xd9"
FORMS = {
    "plain": [],
    "restarts": [cv2.IMWRITE_JPEG_RST_INTERVAL, 7],
    "own tables": [cv2.IMWRITE_JPEG_OPTIMIZE, 1],
    "progressive": [cv2.IMWRITE_JPEG_PROGRESSIVE, 1],
}


@cache
def road():
    return scene("lanes", size=(250, 140))[0]


def encoded(image, form):
    return cv2.imencode(".jpg", image, FORMS[form])[1].tobytes()


def in_opencv(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize("form", FORMS)
def test_seeded_tears_are_bad_frames(form):
    rng = np.random.default_rng(0)
    for image in (road(), road()[..., 1]):
        data = encoded(image, form)
        for _ in range(15):
            start = rng.integers(data.index(b"\xff\xda") + 20, len(data) - 600)
            stop = rng.integers(start + 500, len(data) - 2)
            tears = [data[:start] + END, data[:start] + data[stop:]]
            if form in ("plain", "restarts"):  # A camera's buffer keeps its length where packets never came.
                tears += [data[:start] + bytes(stop - start) + data[stop:], data[:start] + bytes(len(data)) + END]
            for torn in tears:
                with pytest.raises(BadFrameError):
                    decode_message(SimpleNamespace(format="jpeg", data=torn))


def without_tables(data):
    """Motion JPEG leaves the standard Huffman tables out."""
    while (start := data.find(b"\xff\xc4")) >= 0:
        data = data[:start] + data[start + 2 + int.from_bytes(data[start + 2 : start + 4], "big") :]
    return data


def with_thumbnail(data):
    small = b"JFXX\0\x10" + encoded(road()[:16, :16], "restarts")
    return data[:2] + b"\xff\xe0" + (len(small) + 2).to_bytes(2, "big") + small + data[2:]


QUIRKS = {
    "zeros after the end": lambda data: data + bytes(3000),
    "an earlier frame after the end": lambda data: data + data[len(data) // 2 :],
    "zeros before the end": lambda data: data[:-2] + bytes(3000) + END,
    "stray bytes before the end": lambda data: data[:-2] + b"\x12\x34\x56" + END,
    "fill before each marker": lambda data: re.sub(rb"(?=\xff[\xd0-\xd7\xd9])", b"\xff\xff", data),
    "stray bytes before each restart": lambda data: re.sub(rb"(?=\xff[\xd0-\xd7])", b"\0\0", data),
    "no end": lambda data: data[:-2],
    "no tables": without_tables,
    "a thumbnail": with_thumbnail,
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_what_cameras_send_is_whole_and_its_tears_still_show(quirk):
    grey_foot = road().copy()
    grey_foot[64:] = 128  # This looks just like the fill.
    for form in ("plain", "restarts"):
        for image in (road(), grey_foot):
            data = encoded(image, form)
            assert np.array_equal(decode_image(QUIRKS[quirk](data)), in_opencv(data))
            with pytest.raises(BadFrameError):
                decode_image(QUIRKS[quirk](data[: len(data) * 3 // 4] + END))


@pytest.mark.parametrize("form", FORMS)
def test_flat_pictures_of_any_size_are_whole(form):
    rng = np.random.default_rng(0)
    for level in (0, 128, 255) * 4:
        image = np.full((*rng.integers(2, 300, 2), rng.choice([1, 3])), level, np.uint8)
        image[:3, :3] = 77
        assert np.array_equal(decode_image(data := encoded(image, form)), in_opencv(data))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_upright(orientation):
    exif, saved = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    PIL.Image.fromarray(road()).save(saved, "JPEG", exif=exif)
    assert np.array_equal(decode_image(saved.getvalue()), in_opencv(saved.getvalue()))
    with pytest.raises(BadFrameError):
        decode_image(saved.getvalue()[:-900] + END)


def test_a_torn_file_has_no_safe_area(perception, tmp_path):
    data = encoded(road(), "plain")
    (tmp_path / "a.jfif").write_bytes(data)
    (tmp_path / "b.jpg").write_bytes(data[: len(data) // 2] + END)
    assert perception("detect", "lanes", tmp_path, "--no-images", "--out", tmp_path / "out")[0] == 0
    whole, torn = read_jsonl(tmp_path / "out/results.jsonl")
    assert (whole["status"], torn["status"], torn["safe_area"]) == ("ok", "bad_frame", [])
