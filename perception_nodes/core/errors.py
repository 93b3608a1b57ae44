"""The errors that users are meant to read."""

import sys

BAD_INPUT, BUG = 2, 3  # These are exit statuses. 1 is left for scores that fall short.
# With its dependencies pip would bring a new numpy, which breaks a ROS distribution's OpenCV and scipy.
# The variable lets pip run at all on Ubuntu 24.04, and unlike the option of that name it does not upset an older pip.
PIP_COMMAND = "PIP_BREAK_SYSTEM_PACKAGES=1 {python} -m pip install --no-deps {packages}"
_STAND_ALONE = {"backports": "backports.zstd", "ruamel": "ruamel.yaml"} | {
    name: name for name in ("apsw", "av", "lz4", "onnxruntime", "rosbags", "typing_extensions")
}
_PIP_NAMES = {"cv2": "opencv-python-headless", "distributed": "distributed", "PIL": "pillow"} | {
    name: name for name in ("huggingface_hub", "numpy", "onnx", "onnxscript", "safetensors", "scipy", "torch", "tqdm")
}


class PerceptionError(Exception):
    """Bad input or set-up. The message is one line that names the thing and the cause."""


class BadFrameError(PerceptionError):
    """One frame cannot be decoded; the next may be fine."""


class CalibrationError(PerceptionError):
    """A calibration is given, and cannot be right."""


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
    if top in _STAND_ALONE:
        cure = f"run `{PIP_COMMAND.format(python=sys.executable, packages=_STAND_ALONE[top])}`"
    elif top in _PIP_NAMES and sys.prefix != sys.base_prefix:
        cure = f"run `{sys.executable} -m pip install {_PIP_NAMES[top]}`"
    elif top in _PIP_NAMES:
        cure = (
            f"get {_PIP_NAMES[top]} with rosdep or in a virtual environment, since pip may replace the system's numpy"
        )
    else:
        cure = "source a ROS 2 workspace in which this package is built, or run `make setup` in its checkout"
    return f"{sys.executable} cannot import {error.name or 'a package'} ({first_line(error)}); {cure}"
