"""A small process that clears up after a sandbox, even one that was killed: its nodes, and their shared memory.

It reads process ids from stdin, and acts when stdin closes, which the end of the sandbox's process brings about too.
It is run as a script, and imports nothing of this package, so that it starts at once.
"""

import fcntl
import os
import re
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

LOOK_PERIOD_SECONDS = 0.1
PATIENCE_SECONDS = 5.0
# Fast DDS keeps a file like this open and locked for each segment that it uses.
LOCK_FILE = re.compile(r"/dev/shm/fast(rtps|dds)_\w+_[es]l")


def _open_files(process: int) -> set[str]:
    """A process that has ended has none."""
    files = set()
    with suppress(OSError):
        for descriptor in Path(f"/proc/{process}/fd").iterdir():
            with suppress(OSError):
                files.add(str(descriptor.readlink()))
    return files


def _remove_if_free(lock: Path) -> bool:
    """Whether the segment is gone now."""
    with suppress(OSError), lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        segment = lock.name.rpartition("_")[0]
        for name in (segment, f"sem.{segment}_mutex", lock.name):
            lock.with_name(name).unlink(missing_ok=True)
    return not lock.exists()


class Janitor:
    def __init__(self) -> None:
        self._sandbox, self._nodes, self._locks = os.getppid(), set[int](), set[str]()

    def _look(self) -> None:
        """Notes the segments that are in use, and forgets the nodes that have ended, whose ids may be given anew."""
        for process in {self._sandbox, *self._nodes}:
            self._locks |= set(filter(LOCK_FILE.fullmatch, files := _open_files(process)))
            if not files:
                self._nodes.discard(process)

    def watch(self) -> None:
        while True:
            self._look()
            if select.select([sys.stdin], [], [], LOOK_PERIOD_SECONDS)[0]:
                if not (heard := os.read(sys.stdin.fileno(), 4096)):
                    return
                self._nodes |= set(map(int, heard.split()))

    def end_nodes(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            self._look()
            for node in self._nodes:
                with suppress(ProcessLookupError):
                    os.kill(node, number)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while self._nodes and time.monotonic() < deadline:
                time.sleep(LOOK_PERIOD_SECONDS)
                self._look()

    def remove_segments(self) -> None:
        """Only those whose lock nobody holds any more. A killed process lets go of its locks a moment late."""
        deadline = time.monotonic() + (PATIENCE_SECONDS if not _open_files(self._sandbox) else 0)
        while True:
            self._locks = {lock for lock in self._locks if not _remove_if_free(Path(lock))}
            if not self._locks or time.monotonic() > deadline:
                return
            time.sleep(LOOK_PERIOD_SECONDS)


if __name__ == "__main__":
    janitor = Janitor()
    janitor.watch()
    janitor.end_nodes()
    janitor.remove_segments()
