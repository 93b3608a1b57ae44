"""Running one function on many recordings: in this process, on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from perception_nodes.core.errors import PerceptionError, explained, first_line

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
ATTEMPTS = 2  # A worker may be killed for reasons of its own, but a recording that kills two is to blame.
CONNECTION_PATIENCE_SECONDS = 10
STOP_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Workers:
    """Where jobs run: `count` processes here, or the cluster whose `scheduler` has this address."""

    count: int = 1
    scheduler: str | None = None


@dataclass(frozen=True)
class Failure:
    """Why a job has no outcome."""

    cause: str

    def about(self, path: Path) -> str:
        """The cause, with the recording's name if that is not in it."""
        return self.cause if str(path) in self.cause else f"{path}: {self.cause}"


def run_jobs(
    function: Callable[[Job], Outcome], jobs: Sequence[Job], workers: Workers
) -> Iterator[tuple[int, Outcome | Failure]]:
    """Each job's number and outcome, as they finish. One that fails does not stop the others.

    The function and the jobs must be picklable, and a job may run twice.
    """
    attempt = partial(_attempt, function)
    if not workers.scheduler and min(workers.count, len(jobs)) <= 1:
        yield from enumerate(map(attempt, jobs))
        return
    with _cluster(workers.scheduler) if workers.scheduler else _processes(workers.count) as executor:
        numbers = {executor.submit(attempt, job): number for number, job in enumerate(jobs)}
        for future in as_completed(numbers):
            try:
                outcome: Outcome | Failure = future.result()
            except Exception as error:  # Dask has several kinds for a lost worker or scheduler.
                outcome = Failure(f"its worker was lost: {first_line(error)}")
            yield numbers.pop(future), outcome


def _attempt(function: Callable[[Job], Outcome], job: Job) -> Outcome | Failure:
    try:
        return function(job)
    except Exception as error:  # Even a bug that one recording brings out must not cost the others.
        if (cause := explained(error)) is None:
            traceback.print_exc()
        return Failure(cause or f"{type(error).__name__}: {first_line(error)}")


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECTION_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PerceptionError(f"--scheduler {address}: no Dask scheduler answers: {first_line(error)}") from None
    with client:  # Closing it cancels what has not begun.
        yield client.get_executor(pure=False)


class _Processes(ThreadPoolExecutor):
    """Each thread has a process of its own. In one pool for all, a worker that dies would end every job."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._own, self.pools, self.stopping = threading.local(), list[ProcessPoolExecutor](), False

    def submit(self, function: Callable[..., Outcome], /, *arguments: Any, **_: Any) -> Future[Outcome]:
        return super().submit(self._run, partial(function, *arguments))

    def _run(self, call: Callable[[], Outcome], attempts: int = ATTEMPTS) -> Outcome:
        if not hasattr(self._own, "pool"):
            # A fork would inherit locks that other threads hold.
            self._own.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)
            self.pools.append(self._own.pool)
        try:
            outcome: Outcome = self._own.pool.submit(_in_worker, call).result()
        except BrokenProcessPool:
            del self._own.pool
            if attempts == 1 or self.stopping:
                raise
            return self._run(call, attempts - 1)
        return outcome


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    others, executor = set(multiprocessing.active_children()), _Processes(count)
    try:
        yield executor
    finally:
        executor.stopping = True
        executor.shutdown(wait=False, cancel_futures=True)
        ours = set(multiprocessing.active_children()) - others
        for process in ours:
            process.terminate()
        for process in ours:
            process.join(STOP_PATIENCE_SECONDS)
            process.kill()
        for pool in executor.pools:
            pool.shutdown()


def _start_worker() -> None:
    """Ctrl-C is for the parent, which then ends its workers. If it is killed, they end themselves."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_parent, daemon=True).start()


def _in_worker(call: Callable[[], Outcome]) -> Outcome:
    """A worker that is told to end first lets its job remove its drafts."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return call()
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
