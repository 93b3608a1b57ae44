"""Image files and resizing."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.errors import BadFrameError, PerceptionError
from perception_nodes.core.files import list_files, replacing
from perception_nodes.core.jpeg import START_OF_IMAGE, decode_jpeg
from perception_nodes.core.levels import to_8_bits

IMAGE_SUFFIXES = {".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 50_000_000
MAX_JPEG_SIDE_PIXELS = 65_500
PICTURE = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH


def check_size(width: int, height: int) -> None:
    if width * height <= 1:  # OpenCV 4.5 cannot handle a lone pixel
        raise BadFrameError(f"the size is {width}x{height}")
    if width * height > MAX_PIXELS:
        raise BadFrameError(f"{width}x{height} is above the limit of {MAX_PIXELS // 10**6} megapixels")


def decode_image(data: bytes, flags: int = PICTURE) -> Array:
    """Decode an image file's bytes. Pillow reads the header, so a huge image is refused unread."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of large pictures, and of odd EXIF data.
        try:
            if not data.startswith(START_OF_IMAGE):
                check_size(*PIL.Image.open(io.BytesIO(data)).size)
            else:
                picture = decode_jpeg(data, check_size)
                if flags == PICTURE:
                    return picture
        except PIL.Image.DecompressionBombError:
            raise BadFrameError(f"the image is above the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except (OSError, ValueError, SyntaxError):
            raise BadFrameError("not an image, or a damaged one") from None
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise BadFrameError("the image data is damaged")
    return to_8_bits(image) if flags == PICTURE and image.dtype != np.uint8 else image


def read_image(path: Path, flags: int = PICTURE) -> Array:
    try:
        return decode_image(path.read_bytes(), flags)
    except OSError as error:
        raise BadFrameError(f"{path}: {error.strerror}") from None
    except BadFrameError as error:
        raise BadFrameError(f"{path}: {error}") from None


def encode_image(image: Array, suffix: str) -> bytes:
    """A picture that is too long for a JPEG is shrunk."""
    if suffix == ".jpg" and (excess := max(size_of(image)) / MAX_JPEG_SIDE_PIXELS) > 1:
        width, height = (max(1, int(side / excess)) for side in size_of(image))
        image = resize(image, (width, height))
    done, data = cv2.imencode(suffix, image)
    if not done:
        raise PerceptionError("a picture of {}x{} pixels cannot be saved as {}".format(*size_of(image), suffix))
    return data.tobytes()


def write_image(path: Path, image: Array) -> None:
    with replacing(path) as draft:
        draft.write_bytes(encode_image(image, path.suffix))


def list_images(folder: Path) -> list[Path]:
    if not (paths := list_files(folder, IMAGE_SUFFIXES)):
        raise PerceptionError(f"{folder}: no images in this folder")
    return paths


def resize(image: Image, size: Size) -> Image:
    """Resize without aliasing thin lines away, at a fraction of the cost of INTER_AREA."""
    width, height = size_of(image)
    while width > 2 * size[0] or height > 2 * size[1]:
        # Bilinear halving averages every pixel.
        width, height = max(size[0], (width + 1) // 2), max(size[1], (height + 1) // 2)
        image = cv2.resize(image, (width, height))
    return image if size_of(image) == size else cv2.resize(image, size)


def thumbnail(image: Image) -> Image:
    """Enough to tell whether two pictures differ."""
    return resize(image, (64, 36))


def as_bgr(image: Array) -> Image:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.ndim not in (2, 3):
        found = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise BadFrameError(f"expected a uint8 image array, not {found}")
    check_size(*size_of(image))
    channels = 1 if image.ndim == 2 else image.shape[2]
    if channels not in (1, 3, 4):
        raise BadFrameError(f"expected 1, 3 or 4 channels on the last axis, not {channels}")
    return image if channels == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
