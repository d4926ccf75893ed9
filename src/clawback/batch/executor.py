"""Handing jobs to workers, retrying those that are lost, and collecting what became of each."""

import contextlib
import queue
import re
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from clawback.batch.job import Attempt, Job, LostError, NotRunError, Outcome, attempt
from clawback.batch.options import BatchOptions
from clawback.batch.progress import printable, progress
from clawback.core.errors import ClawbackError, PermanentError
from clawback.core.privacy import without_keys

T = TypeVar("T")


class Runner(Protocol):
    def run(self, call: Callable[[], T], timeout_s: float) -> Attempt[T]: ...
    def interrupt(self) -> None: ...
    def close(self) -> None: ...


def run_jobs(jobs: Iterable[Job[T]], options: BatchOptions = BatchOptions()) -> list[Outcome[T]]:
    """An outcome for each job of the shard, in the order given. A job's failure is in its outcome, never raised.

    A lone job runs in this process, unless an option needs a worker. After a `PermanentError` no further job starts.
    """
    selected = _select(list(jobs), options.shard)
    needs_worker = options.ray or options.timeout_s or options.devices or options.workers_per_gpu
    if len(selected) == 1 and not needs_worker:
        job, started = selected[0], time.monotonic()
        return [_conclude(job, [attempt(job.call)], started)]
    with _runners(selected, options) as runners, progress(len(selected), options.progress) as advance:
        return _Batch(selected, options.timeout_s).run(runners, advance)


def _select(jobs: list[Job[T]], shard: tuple[int, int] | None) -> list[Job[T]]:
    if not jobs:
        raise ClawbackError("Nothing was selected. Check the paths and filters.")
    number, total = shard or (0, 1)
    by_name = sorted(range(len(jobs)), key=lambda index: jobs[index].name)  # Names begin with the scene.
    mine = by_name[len(jobs) * number // total : len(jobs) * (number + 1) // total]
    if not mine:
        raise ClawbackError(f"Shard {number}/{total} is empty: there are only {len(jobs)} jobs. Use fewer shards.")
    return [jobs[index] for index in sorted(mine)]


def _runners(jobs: list[Job[T]], options: BatchOptions) -> AbstractContextManager[Sequence[Runner]]:
    if options.ray:
        from clawback.batch.cluster import ray_runners

        return ray_runners(options, len(jobs), any(job.uses_gpu for job in jobs))
    from clawback.batch.machine import plan_workers
    from clawback.batch.worker import Worker

    return contextlib.nullcontext([Worker(environment) for environment in plan_workers(options, len(jobs))])


class _Batch(Generic[T]):
    """One thread a runner, each taking the next job as it becomes free."""

    def __init__(self, jobs: list[Job[T]], timeout_s: float | None) -> None:
        self._jobs, self._timeout_s = jobs, timeout_s
        self._unstarted: dict[str, deque[int]] = {}
        for index, job in enumerate(jobs):
            self._unstarted.setdefault(job.group, deque()).append(index)
        self._started: list[deque[int]] = []
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._events: queue.SimpleQueue[tuple[int, Outcome[T]] | BaseException | None] = queue.SimpleQueue()

    def run(self, runners: Sequence[Runner], advance: Callable[[bool], None]) -> list[Outcome[T]]:
        threads = [threading.Thread(target=self._drive, args=[runner], daemon=True) for runner in runners]
        outcomes: dict[int, Outcome[T]] = {}
        try:
            for thread in threads:
                thread.start()
            for _ in threads:
                while event := self._events.get():
                    if isinstance(event, BaseException):
                        raise event
                    outcomes[event[0]] = event[1]
                    advance(event[1].ok)
        except BaseException:
            self._stopped.set()
            for runner in runners:
                runner.interrupt()
            raise
        finally:
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(10)
        not_run = NotRunError("It was not started, because another job stopped the batch.")
        return [outcomes.get(n) or Outcome(job.name, error=not_run, attempts=0) for n, job in enumerate(self._jobs)]

    def _drive(self, runner: Runner) -> None:
        try:
            with contextlib.closing(runner):
                for index in self._turns():
                    if outcome := self._run(runner, self._jobs[index]):
                        self._events.put((index, outcome))
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            self._events.put(error)
        self._events.put(None)

    def _turns(self) -> Iterator[int]:
        """One runner's jobs: the rest of its group, then a group that no one has begun, then help with the longest."""
        group: deque[int] = deque()
        while not self._stopped.is_set():
            with self._lock:
                if not group and self._unstarted:
                    group = self._unstarted.pop(next(iter(self._unstarted)))
                    self._started = [*filter(None, self._started), group]
                if not (group := group or max(self._started, key=len)):
                    return
                index = group.popleft()
            yield index

    def _run(self, runner: Runner, job: Job[T]) -> Outcome[T] | None:
        started, timeout_s = time.monotonic(), self._timeout_s or job.timeout_s
        attempts = [runner.run(job.call, timeout_s)]
        if isinstance(attempts[0].error, LostError):
            if self._stopped.is_set():
                return None
            attempts.append(runner.run(job.retry or job.call, timeout_s))
        if isinstance(attempts[-1].error, PermanentError):
            self._stopped.set()
        return _conclude(job, attempts, started)


def _conclude(job: Job[T], attempts: list[Attempt[T]], started: float) -> Outcome[T]:
    last, log = attempts[-1], None
    if any(isinstance(each.error, LostError) for each in attempts):
        sections = (f"== {job.name}, attempt {n}\n{a.output}{a.error or 'Done.'}\n" for n, a in enumerate(attempts, 1))
        log = _save_log(job.name, printable(without_keys("\n".join(sections))))
    if last.output and not (log and last.error):
        print(printable(without_keys(last.output.rstrip())), file=sys.stderr)
    return Outcome(job.name, last.value, last.error, log, time.monotonic() - started, len(attempts))


def _save_log(name: str, text: str) -> Path | None:
    """Logs live in the cache, which bounds their size. None if it cannot be written."""
    from clawback.core.cache import cache_root

    prefix = re.sub(r"[^A-Za-z0-9]+", "-", name)[-60:].strip("-")
    try:
        (folder := cache_root() / "logs").mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(prefix=f"{prefix}-", suffix=".log", dir=folder, delete=False) as file:
            file.write(text.encode())
    except OSError:
        return None
    return Path(file.name)
