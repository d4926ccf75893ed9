"""Running jobs on a Ray cluster that shares a file system with this machine.

A Ray task hands its job to the same worker process that a local batch uses, so time-outs, logs and recycling are the
same on both. No cluster is ever started from here.
"""

import contextlib
import functools
import logging
import math
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from clawback.batch.job import Attempt, LostError
from clawback.batch.machine import worker_environment
from clawback.batch.options import BatchOptions
from clawback.batch.worker import Worker, pickled, unpack
from clawback.core.errors import ClawbackError, MissingError, PermanentError, UsageError, how_to_install

try:
    import ray
    from ray.exceptions import RayError
except ImportError:
    raise MissingError(f"--ray needs Ray. {how_to_install('ray')}") from None

T = TypeVar("T")

NO_NODE_S = 600  # How long a job waits for a cluster that has no node left to run it.


@dataclass(frozen=True)
class _Share:
    """What one job takes of a node."""

    cpus: int = 1
    gpus: float = 0.0

    def capacity(self) -> int:
        fits = (min(cpus // self.cpus, gpus * int(1 / self.gpus) if self.gpus else cpus) for cpus, gpus in _nodes())
        return sum(fits)


@contextlib.contextmanager
def ray_runners(options: BatchOptions, job_count: int, uses_gpu: bool) -> Iterator[list["RayRunner"]]:
    if options.devices and options.devices != "auto":
        raise UsageError("With --ray, Ray hands out the GPUs. Leave out --devices, or give 'auto'.")
    with contextlib.redirect_stdout(sys.stderr), _connected(options.ray or ""):  # Ray prints its news of nodes.
        wants_gpu = uses_gpu or bool(options.devices or options.workers_per_gpu)
        share = _gpu_share(options.workers_per_gpu or 1) if wants_gpu else _Share()
        if not (count := options.workers or share.capacity()):
            raise ClawbackError(
                f"The Ray cluster at {options.ray} has no CPUs. Add a node, or give --workers if it grows on demand."
            )
        yield [RayRunner(share) for _ in range(min(count, job_count))]


def _nodes() -> list[tuple[int, int]]:
    """The CPUs and GPUs of each living node."""
    resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [(int(each.get("CPU", 0)), int(each.get("GPU", 0))) for each in resources]


def _gpu_share(workers_per_gpu: int) -> _Share:
    cpus = [cpus // (gpus * workers_per_gpu) for cpus, gpus in _nodes() if gpus and cpus]
    # Ray counts in ten-thousandths, and three thirds rounded up would not fit on one GPU.
    return _Share(max(1, min(cpus)), max(1, math.floor(1e4 / workers_per_gpu)) / 1e4) if cpus else _Share()


@contextlib.contextmanager
def _connected(address: str) -> Iterator[None]:
    """A connection that the caller's own program has made is used as it is, and left open."""
    if ray.is_initialized():
        yield
        return
    try:
        if address != "auto":
            _knock(address)
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ImportError, RayError) as error:
        raise ClawbackError(
            f"Cannot join the Ray cluster at {address}: {str(error).rstrip('.')}. "
            "Start it with `ray start --head`, and run this on one of its nodes."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray would keep trying a wrong address for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise UsageError(f"--ray is {address!r}. Give the head's HOST:PORT, or 'auto'.")
    socket.create_connection((parts.hostname, parts.port), timeout=10).close()


class RayRunner:
    """Keeps one task in flight, wherever Ray finds room for it."""

    def __init__(self, share: _Share) -> None:
        self._share, self._interrupted = share, threading.Event()
        # Retries are the executor's, and max_calls=0 keeps Ray from ending a process after each GPU task.
        self._task = ray.remote(num_cpus=share.cpus, num_gpus=share.gpus, max_retries=0, max_calls=0)(_run_on_node)
        self._place = str(Path.cwd()), os.environ.get("CLAWBACK_CACHE", "")

    def run(self, call: Callable[[], T], timeout_s: float) -> Attempt[T]:
        try:
            task = self._task.remote(pickled(call), timeout_s, self._share.cpus, *self._place)
            if problem := self._wait(lambda: bool(ray.wait([task], timeout=1)[0])):
                ray.cancel(task, force=True)
                return Attempt(error=problem)
            return unpack(*ray.get(task))
        except RayError as error:
            if isinstance(cause := getattr(error, "cause", None), ClawbackError):
                return Attempt(error=cause)
            return Attempt(error=LostError(f"Ray lost it ({type(error).__name__})."), output=f"{error}\n")

    def _wait(self, is_done: Callable[[], bool]) -> ClawbackError | None:
        looked = had_room = time.monotonic()
        while not is_done():
            if self._interrupted.is_set():
                return LostError("It was interrupted.")
            if (now := time.monotonic()) - looked > NO_NODE_S / 10:
                looked, had_room = now, now if self._share.capacity() else had_room
                if now - had_room > NO_NODE_S:
                    return PermanentError("The Ray cluster has no node that can run a job. Add one, and start again.")
        return None

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        """The workers end with Ray's own, when the connection closes."""


def _run_on_node(call: bytes, timeout_s: float, threads: int, folder: str, cache: str) -> tuple[bytes, str]:
    if not Path(folder).is_dir():
        raise PermanentError(f"The node {socket.gethostname()} has no {folder}. Work in a folder that all nodes share.")
    device = next(map(str, ray.get_gpu_ids()), None)
    return _worker(threads, device, folder, cache).run_pickled(call, timeout_s)


@functools.lru_cache(maxsize=1)  # One that is dropped loses its pipe, and ends.
def _worker(threads: int, device: str | None, folder: str, cache: str) -> Worker:
    return Worker(worker_environment(threads, device) | ({"CLAWBACK_CACHE": cache} if cache else {}), folder)
