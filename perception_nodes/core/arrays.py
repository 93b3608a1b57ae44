"""Names for the arrays that travel through the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = Array  # height x width x 3, uint8, BGR
Mask: TypeAlias = Array  # height x width
Points: TypeAlias = Array  # n x 2, [x, y]; a pixel's centre has whole coordinates
Size: TypeAlias = tuple[int, int]  # width, height


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]
