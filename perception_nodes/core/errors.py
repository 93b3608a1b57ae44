"""The errors that users are meant to read."""

import sys

_PIP_NAMES = {"cv2": "opencv-python-headless", "PIL": "pillow"} | {
    name: name
    for name in "huggingface_hub numpy onnx onnxruntime onnxscript rosbags safetensors scipy torch tqdm".split()  # noqa: SIM905
}


class PerceptionError(Exception):
    """Bad input or set-up. The message is one line that names the thing and the cause."""


class BadFrameError(PerceptionError):
    """One frame cannot be decoded; the next may be fine."""


def first_line(error: BaseException) -> str:
    """A library's complaint, cut down to fit in one of our messages."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def missing_package(error: ImportError) -> str:
    """Names the interpreter too: ROS often runs another one than the user's `pip` serves."""
    top = (error.name or "").partition(".")[0]
    if top in _PIP_NAMES:
        cure = f"run `{sys.executable} -m pip install {_PIP_NAMES[top]}`"
    else:
        cure = "source a ROS 2 workspace in which this package is built, or run `make setup` in its checkout"
    return f"{sys.executable} cannot import {error.name or 'a package'} ({first_line(error)}); {cure}"
