"""Image files and resizing."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.errors import BadFrameError, PerceptionError

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 50_000_000


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise BadFrameError(f"the size is {width}x{height}")
    if width * height > MAX_PIXELS:
        raise BadFrameError(f"{width}x{height} is above the limit of {MAX_PIXELS // 10**6} megapixels")


def decode_image(data: bytes | Array, flags: int = cv2.IMREAD_COLOR) -> Array:
    """Decode an image file's bytes. Pillow reads the header, so a huge image is refused unread."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
            check_size(*PIL.Image.open(io.BytesIO(data)).size)
    except PIL.Image.DecompressionBombError:
        raise BadFrameError(f"the image is above the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError):
        raise BadFrameError("not an image, or a damaged one") from None
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise BadFrameError("the image data is damaged")
    return image


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Array:
    try:
        return decode_image(path.read_bytes(), flags)
    except OSError as error:
        raise BadFrameError(f"{path}: {error.strerror}") from None
    except BadFrameError as error:
        raise BadFrameError(f"{path}: {error}") from None


def write_image(path: Path, image: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def list_images(folder: Path) -> list[Path]:
    """A folder's images. Hidden files are skipped: macOS leaves a `._` twin beside each file."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")]
    if not paths:
        raise PerceptionError(f"{folder}: no images in this folder")
    return sorted(paths)


def resize(image: Image, size: Size) -> Image:
    """Resize without aliasing thin lines away, at a fraction of the cost of INTER_AREA."""
    width, height = size_of(image)
    while width > 2 * size[0] or height > 2 * size[1]:
        # Bilinear halving averages every pixel.
        width, height = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, (width, height))
    return image if size_of(image) == size else cv2.resize(image, size)
