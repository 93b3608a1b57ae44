"""A private ROS graph on this machine, in which to start nodes as processes and talk to them."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor

from perception_nodes.core.errors import PerceptionError

PATIENCE_SECONDS = 600.0  # A slow node is waited for, and a hung one not for ever.


class NodeProcess:
    def __init__(self, task: str, arguments: list[str]) -> None:
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 - closed in `close`
        command = [sys.executable, "-m", "perception_nodes.ros.start", task, "--ros-args", *arguments]
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log)

    @property
    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def close(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._log.close()


class Sandbox:
    """Replayed frames and their results must never reach a robot that shares the network."""

    def __init__(self) -> None:
        domain = 100 - os.getpid() % 40
        os.environ |= {"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
        # These would each lead discovery off the machine again.
        for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_DEFAULT_PROFILES_FILE", "CYCLONEDDS_URI"):
            os.environ.pop(name, None)
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(Path(__file__).with_name("sandbox_dds.xml"))
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        self.namespace = f"/sandbox_{uuid.uuid4().hex[:8]}"
        # In a session of its own, it outlives a signal to our whole process group.
        janitor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("janitor.py"))]
        self._janitor = subprocess.Popen(janitor, bufsize=0, stdin=subprocess.PIPE, start_new_session=True)
        self._context = Context()
        rclpy.init(args=[], context=self._context)
        self.node = rclpy.create_node("driver", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._processes: list[NodeProcess] = []

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.close()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()
        self._janitor.communicate()

    def start(self, task: str, parameters: dict[str, Any], namespace: str = "") -> NodeProcess:
        """Start a task's node, named after the task, in the sandbox's namespace or one below it."""
        remaps = {"__ns": self.namespace + namespace, "__node": task}
        remaps |= {name: self.namespace + name for name in ("/diagnostics", "/clock", "/tf", "/tf_static")}
        arguments = [word for old, new in remaps.items() for word in ("-r", f"{old}:={new}")]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self._processes.append(NodeProcess(task, arguments))
        assert self._janitor.stdin
        self._janitor.stdin.write(b"%d\n" % self._processes[-1].process.pid)
        return self._processes[-1]

    def spin(self, until: Callable[[], Any], seconds: float) -> bool:
        """Handle messages until a condition holds, for at most this long. Fails if a node has crashed."""
        deadline = time.monotonic() + seconds
        while not until():
            for process in self._processes:
                if status := process.process.poll():
                    last = process.log.strip().rpartition("\n")[2]
                    raise PerceptionError(f"the node stopped with status {status}, after saying: {last}")
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._executor.spin_once(timeout_sec=min(left, 0.1))
        return True

    def wait(self, until: Callable[[], Any], what: str, seconds: float = PATIENCE_SECONDS) -> None:
        if not self.spin(until, seconds):
            raise PerceptionError(f"gave up waiting for {what} after {seconds:.0f} s")
