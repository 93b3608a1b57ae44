import gc
import os
from pathlib import Path

import pytest

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
# Two test processes share the cores, and pools that spin would slow both.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
# The command sets these before it imports OpenCV; the tests import OpenCV first.
os.environ["OPENCV_LOG_LEVEL"], os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "SILENT", "-8"

DATA = Path(__file__).parents[2] / "shared/data"


@pytest.fixture(scope="session", autouse=True)
def quick_memory():
    """Otherwise each collection walks through all of torch, and each large array pays for its pages again."""
    from perception_nodes.training.acceleration import keep_freed_memory

    keep_freed_memory()
    gc.freeze()
    gc.set_threshold(100_000)  # Exporting a network makes millions of small objects.


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the real frames are not at {DATA}")
    return DATA


@pytest.fixture(params=["lanes", "edges", "rail"])
def task(request):
    return request.param


@pytest.fixture
def perception(capfd):
    """Runs the command in this process. Gives its exit status and its stderr."""
    from perception_nodes.cli.main import main

    def run(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, capfd.readouterr().err

    return run
