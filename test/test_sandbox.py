"""A sandbox leaves nothing behind, however it ends."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

DRIVER = """
import time
from perception_nodes.ros.harness.replay import LockStep
from perception_nodes.ros.harness.sandbox import Sandbox
with Sandbox() as sandbox:
    print(LockStep(sandbox, "lanes", {}).node.process.pid, flush=True)
    time.sleep(600)
"""


def is_running(process):
    status = Path(f"/proc/{process}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_replay_leaves_no_node_and_no_shared_memory(kill):
    with subprocess.Popen([sys.executable, "-c", DRIVER], stdout=subprocess.PIPE, start_new_session=True) as driver:
        node = int(driver.stdout.readline())
        held = [os.path.realpath(each) for owner in (driver.pid, node) for each in Path(f"/proc/{owner}/fd").iterdir()]
        time.sleep(0.3)  # The janitor looks ten times a second.
        kill(driver.pid, signal.SIGKILL)
    segments = {Path(name[:-3]) for name in held if re.fullmatch(r"/dev/shm/fast\w+_[0-9a-f]{16}_el", name)}
    assert len(segments) >= 2
    deadline = time.monotonic() + 20
    while is_running(node) or any(segment.exists() for segment in segments):
        assert time.monotonic() < deadline
        time.sleep(0.05)
