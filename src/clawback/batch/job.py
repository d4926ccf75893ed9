"""A unit of work, and what becomes of it."""

import errno
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar, cast

from clawback.core.errors import ClawbackError
from clawback.core.privacy import quote_error

T = TypeVar("T")


class LostError(ClawbackError):
    """A job that crashed, hung or ran out of memory, rather than reporting what was wrong."""


class NotRunError(ClawbackError):
    """A job that was never started, because another one stopped the batch."""


@dataclass(frozen=True)
class Job(Generic[T]):
    name: str  # Unique in its batch, and the same from run to run: shards are cut by it.
    call: Callable[[], T]
    group: str = ""  # The scene. A worker keeps to one group for as long as it can.
    retry: Callable[[], T] | None = None  # What to call after a lost attempt, if not `call` again.
    timeout_s: float = 2 * 3600
    uses_gpu: bool = False


@dataclass(frozen=True)
class Outcome(Generic[T]):
    name: str
    value: T | None = None
    error: ClawbackError | None = None
    log: Path | None = None  # What a lost job printed, with its traceback.
    seconds: float = 0.0
    attempts: int = 1

    @property
    def ok(self) -> bool:
        return self.error is None

    def unwrap(self) -> T:
        """The value. Raises the job's error if it failed."""
        if self.error is not None:
            raise self.error
        return cast("T", self.value)


@dataclass(frozen=True)
class Attempt(Generic[T]):
    value: T | None = None
    error: ClawbackError | None = None
    output: str = ""


def attempt(call: Callable[[], T]) -> Attempt[T]:
    try:
        return Attempt(call())
    except ClawbackError as error:
        return Attempt(error=error)
    except OSError as error:
        return Attempt(error=explain(error))
    except MemoryError:
        return Attempt(error=LostError("It ran out of memory. Try fewer --workers."), output=traceback.format_exc())
    except Exception as error:  # noqa: BLE001 - one job's bug must not end the batch; it is reported with its log
        lost = LostError(f"It failed unexpectedly with {quote_error(error)}")
        return Attempt(error=lost, output=traceback.format_exc())


def explain(error: OSError) -> ClawbackError:
    """The system's complaint as one sentence, with the way out."""
    full = "Free some space, or name another --output. What was already saved is intact."
    denied = "Check its permissions, or name another --output."
    ways_out = {errno.ENOSPC: full, errno.EDQUOT: full, errno.EFBIG: full}
    ways_out |= {errno.EACCES: denied, errno.EPERM: denied, errno.EROFS: denied}
    where = f"{error.filename}: " if error.filename else ""
    return ClawbackError(f"{where}{error.strerror or error}. {ways_out.get(error.errno or 0, 'Check the path.')}")
