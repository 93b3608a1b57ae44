"""Names for the arrays that travel through the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = Array  # This is height x width x 3, in uint8 BGR.
Mask: TypeAlias = Array  # This is height x width.
Points: TypeAlias = Array  # This is n x 2, each [x, y]. A pixel's centre has whole coordinates.
Size: TypeAlias = tuple[int, int]  # This is a width and a height.

# These are the values of a `space` map, in results and in label files.
OBSTACLE, SKY, GROUND, NOT_SKY, IGNORE = 0, 1, 2, 3, 255


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]
