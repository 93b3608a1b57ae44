"""Decoding a JPEG, and telling whether it lost data on its way.

A JPEG has no checksum. Where its data ends too soon, libjpeg fills the rest with grey, which could pass for road or
sky, and neither OpenCV nor Pillow tells its caller. So we hide the end marker, and the decoder has to ask for more.

That does not show a loss before a restart marker, or before a further scan. But a decoder never reads past the last
block of whole data. So where there is cause for doubt, we put junk before each marker and decode again: if the picture
changes, data was missing. The layout is that of ITU-T T.81, annex B.
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import PIL.Image
import PIL.ImageOps

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import BadFrameError

START_OF_IMAGE = b"\xff\xd8"
HUFFMAN_TABLES, END_OF_IMAGE, START_OF_SCAN, RESTART_INTERVAL = 0xC4, 0xD9, 0xDA, 0xDD
SEQUENTIAL_FRAMES, PROGRESSIVE_FRAME = (0xC0, 0xC1), 0xC2
LUMA_AC_TABLE = 0x10
END_OF_BLOCK = 0
BLOCK_PIXELS = 8
EXIF_ORIENTATION, UPRIGHT = 0x0112, 1
FILL_COLOURS = 128, (128, 128, 128)
JUNK = bytes(1 + 167 * index % 254 for index in range(254))  # It is enough for a few units, and holds no marker.
READ_AHEAD_BYTES = 8  # libjpeg takes this much beyond what it needs.
# A buffer that was never filled holds zeros. This many would make several blocks of which every coefficient is alike.
UNFILLED = bytes(64)
# Within a scan's data, 0xFF is followed by a zero unless it begins a marker.
_SEGMENT = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
_MARKER = re.compile(rb"\xff[^\x00\xff]")
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_RESTART_OR_END = re.compile(rb"(?<!\xff)(?=\xff+[\xd0-\xd7]|\xff*\Z)")
_LONG_ZEROS = re.compile(rb"(\0{8})\0{%d,}" % (len(UNFILLED) - 8))
TORN = "the JPEG is cut off, or has lost part of its data"


@dataclass
class Layout:
    """What the markers of a JPEG say. A unit is the few blocks that are coded together, which T.81 calls an MCU."""

    scans: list[slice] = field(default_factory=list)  # These are the places of the coded data.
    scan_headers: list[bytes] = field(default_factory=list)
    components: bytes = b""  # Each byte names one.
    sequential: bool = False
    unit_size: tuple[int, int] = (BLOCK_PIXELS, BLOCK_PIXELS)
    restart_units: int = 0  # A restart marker follows after this many units. Zero means that there are none.
    zeros_are_flat: bool = False  # With tables made for one picture, zeros may be the code for a flat block.

    @property
    def single_scan(self) -> bool:
        """Cameras send nothing else."""
        return self.sequential and len(self.scans) == 1


def decode_jpeg(data: bytes, check_size: Callable[[int, int], None]) -> Image:
    """The upright picture in BGR. `check_size` may refuse it before it is decoded."""
    layout = _layout(data)
    picture = _decode(data, layout, check_size)
    if _is_doubtful(data, layout, picture):
        changed = _with_junk(data, layout)
        if _decode(changed, _layout(changed), check_size).tobytes() != picture.tobytes():
            raise BadFrameError(TORN)
    if "exif" in picture.info and picture.getexif().get(EXIF_ORIENTATION, UPRIGHT) != UPRIGHT:
        picture = PIL.ImageOps.exif_transpose(picture)
    rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
    return np.frombuffer(bytearray(rgb.tobytes("raw", "BGR")), np.uint8).reshape(rgb.height, rgb.width, 3)


def _decode(data: bytes, layout: Layout, check_size: Callable[[int, int], None]) -> PIL.Image.Image:
    if layout.single_scan:
        data = data[: layout.scans[0].stop].rstrip(b"\xff") + JUNK[:READ_AHEAD_BYTES]
    picture = PIL.Image.open(io.BytesIO(data))
    check_size(*picture.size)
    try:
        picture.load()
    except (OSError, ValueError):
        raise BadFrameError(TORN) from None
    return picture


def _layout(data: bytes) -> Layout:
    layout, found = Layout(), _SEGMENT.search(data, len(START_OF_IMAGE))
    while found and found[0][1] != END_OF_IMAGE:
        marker, end = found[0][1], found.end() + int.from_bytes(data[found.end() : found.end() + 2], "big")
        body = data[found.end() + 2 : end]
        # Where none is due, a restart marker is what a tear has made of two other bytes.
        found = (_SEGMENT if layout.restart_units else _MARKER).search(data, end)
        if marker == START_OF_SCAN:
            layout.scans.append(slice(end, found.start() if found else len(data)))
            layout.scan_headers.append(body)
        elif marker == RESTART_INTERVAL:
            layout.restart_units = int.from_bytes(body, "big")
        elif marker == HUFFMAN_TABLES:
            # A table is its name, the number of codes of each of 16 lengths, and their meanings from code zero on.
            while len(body) > 17:
                layout.zeros_are_flat |= body[0] == LUMA_AC_TABLE and body[17] == END_OF_BLOCK
                body = body[17 + sum(body[1:17]) :]
        elif marker in (*SEQUENTIAL_FRAMES, PROGRESSIVE_FRAME):
            layout.sequential, layout.components = marker != PROGRESSIVE_FRAME, body[6::3]
            if len(samplings := body[7::3]) > 1:
                across, down = max(each >> 4 for each in samplings), max(each & 15 for each in samplings)
                layout.unit_size = BLOCK_PIXELS * across, BLOCK_PIXELS * down
    return layout


def _is_doubtful(data: bytes, layout: Layout, picture: PIL.Image.Image) -> bool:
    """Whether data may be missing. Raises where that is certain."""
    if not layout.single_scan:
        if _lacks_a_scan(layout):
            raise BadFrameError(TORN)
        return True
    scan = layout.scans[0]
    unfilled = not layout.zeros_are_flat and data.find(UNFILLED, scan.start, scan.stop) >= 0
    if not layout.restart_units:
        return unfilled
    (width, height), (unit_width, unit_height) = picture.size, layout.unit_size
    columns, rows = math.ceil(width / unit_width), math.ceil(height / unit_height)
    last_units = range(layout.restart_units - 1, columns * rows - 1, layout.restart_units)
    if len(_RESTART.findall(data, scan.start, scan.stop)) < len(last_units):
        raise BadFrameError(TORN)
    # The fill goes on to the next restart, so the unit before each tells.
    centres = (
        (min((column + 0.5) * unit_width, width - 1), min((row + 0.5) * unit_height, height - 1))
        for row, column in (divmod(unit, columns) for unit in last_units)
    )
    return unfilled or any(picture.getpixel((int(x), int(y))) in FILL_COLOURS for x, y in centres)


def _lacks_a_scan(layout: Layout) -> bool:
    """In a progressive JPEG each scan takes up some coefficients at the bit where the last one left them."""
    left_at: dict[tuple[int, int], int] = {}
    for header in layout.scan_headers:
        first, last, bits = header[-3:].rjust(3, b"\0")
        for place in product(header[1:-3:2], range(first, last + 1)):
            if left_at.get(place, 0) != bits >> 4:
                return True
            left_at[place] = bits & 15
    return any(left_at.get(place) != 0 for place in product(layout.components, range(BLOCK_PIXELS**2)))


def _with_junk(data: bytes, layout: Layout) -> bytes:
    """Junk goes wherever a whole picture reads nothing: after the coded data, and in place of padding."""
    changed = bytearray(data)
    for scan in reversed(layout.scans):
        coded = data[scan]
        if layout.single_scan and not layout.zeros_are_flat:
            coded = _LONG_ZEROS.sub(lambda zeros: zeros[1] + JUNK, coded)
        changed[scan] = _RESTART_OR_END.sub(lambda _: JUNK, coded)
    return bytes(changed)
