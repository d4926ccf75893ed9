"""A worker process, and the handle that drives it.

It is a fresh interpreter that never imports the caller's main module, so a script needs no `__main__` guard, and
functions and classes defined in a script or notebook travel by value.
"""

import contextlib
import dataclasses
import faulthandler
import json
import math
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, TypeVar, cast

import cloudpickle

from clawback.batch.job import Attempt, LostError, attempt
from clawback.core.errors import UsageError

T = TypeVar("T")

MAX_JOBS = 1000  # A worker is replaced after this many jobs,
MAX_GROWTH_BYTES = 1 << 30  # or once its memory has grown by this much since its first job.
MAX_OUTPUT_BYTES = 1 << 20
_POLL_S, _GRACE_S, _EXIT_S = 0.25, 2, 20
_START = """
import json, sys
descriptor, sys.path[:], sys.argv[:] = json.loads(sys.stdin.readline())
from clawback.batch.worker import serve
serve(descriptor)
"""


class Worker:
    """Runs one job at a time. The process starts when it is first needed, and again after it is lost or worn out."""

    def __init__(self, environment: Mapping[str, str], folder: str | None = None) -> None:
        self._environment, self._folder = environment, folder
        self._process: _Process | None = None
        self._lock = threading.Lock()
        self._interrupted = False

    def run(self, call: Callable[[], T], timeout_s: float) -> Attempt[T]:
        return unpack(*self.run_pickled(pickled(call), timeout_s))

    def run_pickled(self, call: bytes, timeout_s: float) -> tuple[bytes, str]:
        """The pickled attempt, and what the job printed."""
        with self._lock:
            if self._interrupted:
                return _lost("It was interrupted."), ""
            process = self._process = self._process or _Process(self._environment, self._folder)
        reply, reusable = process.exchange(call, timeout_s)
        output = process.take_output()
        if not reusable:
            self.close()
        return reply, output

    def interrupt(self) -> None:
        """From another thread: end the running job, and take no more."""
        with self._lock:
            self._interrupted = True
            if self._process:
                self._process.interrupt()

    def close(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            process.close()


def pickled(call: Callable[[], object]) -> bytes:
    try:
        data: bytes = cloudpickle.dumps(call)
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"A job cannot be sent to a worker: {error}. Create that object inside your factory or function."
        ) from None
    return data


def unpack(reply: bytes, output: str) -> Attempt[T]:
    loaded: Attempt[Attempt[T]] = attempt(lambda: pickle.loads(reply))
    result = loaded.value or Attempt(error=loaded.error, output=loaded.output)
    return dataclasses.replace(result, output=output + result.output)


def _lost(message: str) -> bytes:
    return pickle.dumps(Attempt(error=LostError(message)))


class _Process:
    def __init__(self, environment: Mapping[str, str], folder: str | None) -> None:
        self._output: IO[bytes] = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 - open until `close`
        self._connection, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-P", "-c", _START],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env={**os.environ, **environment},
                start_new_session=True,  # Ctrl-C reaches the parent alone, which then stops its workers.
            )
            greeting = json.dumps([theirs.fileno(), list(map(str, sys.path)), sys.argv]).encode() + b"\n"
        self._input, self._ended, self._patience = cast("IO[bytes]", self._child.stdin), False, math.inf
        with contextlib.suppress(BrokenPipeError):  # A worker that cannot start is reported by `exchange`.
            self._input.write(greeting)

    def exchange(self, call: bytes, timeout_s: float) -> tuple[bytes, bool]:
        """The reply, and whether the process can take another job."""
        deadline = time.monotonic() + timeout_s
        with contextlib.suppress(EOFError, OSError):
            self._connection.send_bytes(call)
            # A process that the job forked would hold the connection open after the worker's death.
            while not self._connection.poll(_POLL_S) and self._child.poll() is None:
                if time.monotonic() > min(deadline, self._patience):
                    self._signal(signal.SIGTERM)
                    self._end(_GRACE_S)
                    return _lost(f"It did not finish in {timeout_s:g} s. If it needs longer, raise --timeout."), False
            if self._connection.poll():
                reply = self._connection.recv_bytes()
                return reply[1:], bool(reply[0])
        return _lost(_cause_of_death(self._end(_GRACE_S))), False

    def interrupt(self) -> None:
        """Give the job a moment to remove its temporary files."""
        self._patience = time.monotonic() + _GRACE_S
        self._signal(signal.SIGINT)

    def take_output(self) -> str:
        size = self._output.seek(0, os.SEEK_END)
        if not size:
            return ""
        self._output.seek(max(0, size - MAX_OUTPUT_BYTES))
        output = self._output.read().decode(errors="replace")
        self._output.truncate(0)
        return output

    def close(self) -> None:
        self._connection.close()
        self._end(_EXIT_S)
        self._input.close()
        self._output.close()

    def _end(self, wait_s: float) -> int:
        """Wait for the worker to exit, then kill what is left of it and of the processes that it started."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(wait_s)
        self._signal(signal.SIGKILL)
        self._ended = True
        return self._child.wait()

    def _signal(self, number: int) -> None:
        if not self._ended:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)


def _cause_of_death(code: int) -> str:
    if code == -signal.SIGKILL:
        return "Its worker was killed (SIGKILL), most likely for want of memory. Try fewer --workers."
    return f"Its worker crashed: {signal.strsignal(-code)}." if code < 0 else f"Its worker exited with status {code}."


def serve(descriptor: int) -> None:
    """The worker's side: answer jobs until the parent hangs up."""
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # A hung job's log then shows where it hung.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    first_size = None
    for count in range(1, MAX_JOBS + 1):
        try:
            call = connection.recv_bytes()
        except (EOFError, OSError):
            break
        result = attempt(lambda: pickle.loads(call)())  # noqa: B023 - called at once
        packed = attempt(lambda: cloudpickle.dumps(result))  # noqa: B023
        first_size = first_size or _resident_bytes()
        worn = count == MAX_JOBS or _resident_bytes() - first_size > MAX_GROWTH_BYTES
        reusable = not worn and not isinstance(result.error, LostError)
        connection.send_bytes(bytes([reusable]) + (packed.value or pickle.dumps(packed)))


def _die_with_parent() -> None:
    """Standard input is a pipe that the parent keeps open, so it ends when the parent does, even by SIGKILL."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def _resident_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()  # ru_maxrss is inherited.
