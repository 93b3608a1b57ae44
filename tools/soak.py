"""Feed a node frames for a long time, and check that its memory stays flat.

.venv/bin/python tools/soak.py lanes --frames 50000
"""

import argparse
import re
import sys
from pathlib import Path

from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.ros.harness.replay import LockStep
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import image_message
from perception_nodes.tasks import TASKS

READINGS = 10
MAX_GROWTH = 5.0  # megabytes, after the first reading


def resident_megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def soak(task: str, frames: int) -> float:
    """The growth in megabytes."""
    draw = TASKS[task].offline().render
    images = [draw(n // 10, (640, 360), Assets(), n % 10 / 30)[0] for n in range(100)]
    readings = []
    with Sandbox() as sandbox:
        node = LockStep(sandbox, task, {})
        for n in range(1, frames + 1):
            stamp = Time(sec=1 + n // 30, nanosec=n % 30 * 33_333_333)
            node.send(image_message(Header(stamp=stamp), images[n % len(images)]))
            if n % max(1, frames // READINGS) == 0:
                readings.append(resident_megabytes(node.node.process.pid))
                print(f"{n} frames: {readings[-1]:.1f} MB", flush=True)
    return readings[-1] - readings[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--frames", type=int, default=50_000)
    options = parser.parse_args()
    growth = soak(options.task, options.frames)
    print(f"growth: {growth:.1f} MB")
    sys.exit(growth > MAX_GROWTH)
