"""A line of numbers on an overlay."""

from perception_nodes.core.arrays import Image
from perception_nodes.core.result import TEXT_COLOUR, draw_text

MIN_TEXT_SCALE = 0.75  # Smaller text cannot be read.


def captioned(overlay: Image, caption: str) -> Image:
    """Writes into the overlay's top right corner, since the status has the left one."""
    if caption:
        draw_text(overlay, caption, (overlay.shape[1], 0), TEXT_COLOUR, max(MIN_TEXT_SCALE, overlay.shape[1] / 640))
    return overlay
