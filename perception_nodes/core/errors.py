"""The errors that users are meant to read."""

import sys

BAD_INPUT, BUG = 2, 3  # These are exit statuses. 1 is left for scores that fall short.
_PIP_NAMES = {"cv2": "opencv-python-headless", "distributed": "distributed", "PIL": "pillow"} | {
    name: name
    for name in "av huggingface_hub numpy onnx onnxruntime onnxscript rosbags safetensors scipy torch tqdm".split()  # noqa: SIM905
}


class PerceptionError(Exception):
    """Bad input or set-up. The message is one line that names the thing and the cause."""


class BadFrameError(PerceptionError):
    """One frame cannot be decoded; the next may be fine."""


def first_line(error: BaseException) -> str:
    """A library's complaint, cut down to fit in one of our messages."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def explained(error: BaseException) -> str | None:
    """One line for the user, if the error comes from their input or set-up. None for a bug of ours."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ImportError):
        return missing_package(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error) if isinstance(error, PerceptionError | OSError) else None


def missing_package(error: ImportError) -> str:
    """Names the interpreter too: ROS often runs another one than the user's `pip` serves."""
    top = (error.name or "").partition(".")[0]
    if top in _PIP_NAMES:
        cure = f"run `{sys.executable} -m pip install {_PIP_NAMES[top]}`"
    else:
        cure = "source a ROS 2 workspace in which this package is built, or run `make setup` in its checkout"
    return f"{sys.executable} cannot import {error.name or 'a package'} ({first_line(error)}); {cure}"
