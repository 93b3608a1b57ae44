"""Progress of a long command: a bar on a terminal, and a plain line now and then in a log."""

import multiprocessing
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
LOG_PERIOD_SECONDS = 60.0


def progress(frames: Iterable[T], total: int, title: str) -> Iterator[T]:
    if sys.stderr.isatty() and not multiprocessing.parent_process():  # The bars of workers would overwrite each other.
        yield from tqdm(frames, title, total or None, leave=False, unit="frame", delay=1)
        return
    start = reported = time.monotonic()
    for done, frame in enumerate(frames, 1):
        yield frame
        if (now := time.monotonic()) - reported > LOG_PERIOD_SECONDS:
            reported = now
            print(tqdm.format_meter(done, total, now - start, 0, title, unit="frame"), flush=True)
