"""Noticing that a recorder lost a message of an H.264 topic.

FFmpeg's decoder covers such a gap with an older picture and says nothing, so the frames that follow show smeared parts
of the past. But each frame that others build on advances a counter. The fields are those of ITU-T H.264, section 7.3.
"""

import re
from contextlib import suppress

SLICE, KEY_SLICE, SEQUENCE_PARAMETERS = 1, 5, 7  # These are the types of the units that we read.
HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}  # They have further fields.
FULL_CHROMA = 3
_UNIT = re.compile(rb"\0\0\x01(.)(?=(.{0,16}))", re.DOTALL)  # The fields that we need lie in a unit's first bytes.


class _Bits:
    def __init__(self, data: bytes) -> None:
        # An encoder puts a 3 after two zeros, so that no start code comes about.
        self._bits = "".join(f"{byte:08b}" for byte in data.replace(b"\0\0\x03", b"\0\0"))

    def fixed(self, count: int) -> int:
        value, self._bits = int(self._bits[:count], 2), self._bits[count:]
        return value

    def variable(self) -> int:
        """An exponential Golomb code: some zeros, a one, and as many bits again."""
        return self.fixed(2 * self._bits.index("1") + 1) - 1


class GapFinder:
    """It is given each packet of a stream in turn."""

    def __init__(self) -> None:
        self._counter_bits = 0  # This stays zero until the stream has told it.
        self._counter: int | None = None

    def follows_a_gap(self, packet: bytes) -> bool:
        with suppress(ValueError):  # A header that cannot be read is the decoder's to report.
            for unit in _UNIT.finditer(packet):
                kind, is_reference = unit[1][0] & 0x1F, unit[1][0] & 0x60 > 0
                if kind == SEQUENCE_PARAMETERS:
                    self._counter_bits = _counter_bits(_Bits(unit[2]))
                elif kind in (SLICE, KEY_SLICE):
                    return bool(self._counter_bits) and self._advance(_Bits(unit[2]), kind == KEY_SLICE, is_reference)
        return False

    def _advance(self, bits: _Bits, is_key: bool, is_reference: bool) -> bool:
        for _ in ("first block", "slice type", "picture parameters"):
            bits.variable()
        counter, period = bits.fixed(self._counter_bits), 2**self._counter_bits
        gap = not is_key and self._counter is not None and (counter - self._counter) % period > 1
        self._counter = counter if is_reference else (counter - 1) % period
        return gap


def _counter_bits(bits: _Bits) -> int:
    """From the sequence parameters. Zero for the rare stream with scaling lists or separate planes before it."""
    profile, _constraints_and_level, _id = bits.fixed(8), bits.fixed(16), bits.variable()
    if profile in HIGH_PROFILES:
        separate_planes = bits.variable() == FULL_CHROMA and bits.fixed(1)
        _luma_depth, _chroma_depth, _lossless = bits.variable(), bits.variable(), bits.fixed(1)
        if separate_planes or bits.fixed(1):
            return 0
    return bits.variable() + 4
