"""The nodes' executables. Imports are late, so that a signal or a missing package ends them cleanly."""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from perception_nodes.core.errors import PerceptionError, missing_package

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # These numbers come from glibc's malloc.h.


def _on_signals(action: Callable[[], Any]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def keep_freed_memory() -> None:
    """By default glibc hands each copy of a frame back to the kernel, and the next costs a fault for every page."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)


def run(task: str) -> None:
    _on_signals(lambda: os._exit(0))  # Nothing is open yet.
    # Their thread pools would only spin on cores that other nodes need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    keep_freed_memory()
    try:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        from perception_nodes.ros.nodes import NODES
    except ImportError as error:
        sys.exit(missing_package(error))

    # With rclpy's own handlers the context would be gone before the safe area could be withdrawn.
    stop = threading.Event()
    _on_signals(stop.set)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = NODES[task]()
        if node.settings.autostart:
            node.trigger_configure()
            if node.failure:
                sys.exit(1)
            node.trigger_activate()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stop.is_set():
            executor.spin_once()  # The node's timer wakes it.
        node.on_deactivate(None)
        node.destroy_node()
    except PerceptionError as error:
        sys.exit(str(error))
    finally:
        # Python restores the default handlers as it exits, and `ros2 launch` sends a second signal.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()


lane_node, edge_node, rail_node = (partial(run, task) for task in ("lanes", "edges", "rail"))

if __name__ == "__main__":
    run(sys.argv[1])
