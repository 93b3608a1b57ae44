"""From the rail network's class scores to a mask of the picture's size."""

import math

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, size_of

TIE_LEVEL = 128  # A margin of victory is stored in a byte, where this stands for zero.


def paint_classes(mask: Mask, scores: Array) -> None:
    """In a mask of background, count down by one on each track area, and by two on each rail."""
    rail, area, background = scores
    # Enlarging each margin of victory, not the winner, keeps borders smooth.
    rail_margin, track_margin = _margin(rail, np.maximum(area, background)), _margin(rail + area, background)
    x, y, width, height = cv2.boundingRect((track_margin > TIE_LEVEL).view(np.uint8))
    if not width:
        return
    # Most of a picture shows no track, so only the box around all tracks is enlarged.
    source_rows, rows = _matching_spans(y, y + height, len(track_margin), len(mask))
    source_columns, columns = _matching_spans(x, x + width, track_margin.shape[1], mask.shape[1])
    box = mask[rows, columns]
    is_rail, is_track = (
        cv2.resize(margin[source_rows, source_columns], size_of(box)) > TIE_LEVEL
        for margin in (rail_margin, track_margin)
    )
    box -= is_track
    box -= is_rail & is_track


def _margin(scores: Array, rivals: Array) -> Mask:
    """By how much the scores win, as one fine map of bytes."""
    gain, flat = 255 - TIE_LEVEL, (-1, scores.shape[-1])
    # OpenCV rounds to the nearest, so half a level less makes it round down.
    levels = cv2.addWeighted(scores.reshape(flat), gain, rivals.reshape(flat), -gain, TIE_LEVEL - 0.5, dtype=cv2.CV_8U)
    return _interleaved(levels.reshape(scores.shape))


def _matching_spans(start: int, stop: int, length: int, resized_length: int) -> tuple[slice, slice]:
    """A span with a cell to spare around these, and the same span after resizing. Both end on whole pixels."""
    pieces = math.gcd(length, resized_length)
    step, resized_step = length // pieces, resized_length // pieces
    first, last = max(0, (start - 1) // step), stop // step + 1
    return slice(first * step, last * step), slice(first * resized_step, last * resized_step)


def _interleaved(parts: Array) -> Mask:
    """One fine map from a coarse one for each part of a cell."""
    detail, (_, rows, columns) = math.isqrt(len(parts)), parts.shape
    lines = [cv2.merge(list(parts[start : start + detail])) for start in range(0, len(parts), detail)]
    return np.stack(lines, 1).reshape(detail * rows, detail * columns)
