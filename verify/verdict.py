"""A verification's result, and the file that keeps it."""

from pathlib import Path
from typing import Literal, TypeAlias

from clawback.core.errors import ClawbackError
from clawback.core.files import read_model, write_atomically
from clawback.core.record import Record
from clawback.core.store import VERIFICATION_FILE

Verdict: TypeAlias = Literal["exact", "diverged", "corrupt", "incomplete", "unverifiable"]
_EXIT_CODES: dict[Verdict, int] = {"exact": 0, "diverged": 1, "corrupt": 1, "incomplete": 1, "unverifiable": 3}


class Difference(Record):
    """The first place where a replay is not the recording. Frame -1 is the reset."""

    frame: int
    body: str
    field: str
    size: float | None  # The largest difference in any component; None where the two cannot be subtracted.


class Verification(Record):
    verdict: Verdict
    reason: str
    engine: str | None = None
    frames: int | None = None
    content_digest: str | None = None
    trajectory_digest: str | None = None
    difference: Difference | None = None
    environment_differences: dict[str, tuple[str, str]] = {}  # Recorded, then here.
    array: str | None = None  # The corrupt one,
    where: str | None = None  # and its frames.

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]


def save_verification(folder: Path, verification: Verification) -> None:
    write_atomically(folder / VERIFICATION_FILE, verification.model_dump_json(indent=2) + "\n")


def saved_verification(folder: Path, content_digest: str) -> Verification | None:
    """The verdict kept in `folder`, if it is about the recording with this digest."""
    try:
        saved = read_model(Verification, folder / VERIFICATION_FILE)
    except ClawbackError:
        return None
    return saved if saved.content_digest == content_digest else None
