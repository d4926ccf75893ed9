"""The errors users see. Each message names the bad value and the way out."""

from collections.abc import Callable


class ClawbackError(Exception):
    """A failure that the command line reports as one message, without a traceback."""

    exit_code = 1


class UsageError(ClawbackError):
    """An option or argument that cannot be right, whatever the files hold."""

    exit_code = 2


class MissingError(ClawbackError):
    """An asset, engine or optional package that this machine does not have."""

    exit_code = 3


class PermanentError(ClawbackError):
    """A failure that every later job would repeat, such as a rejected API key. It stops a batch."""


class CorruptError(ClawbackError):
    """Stored data that does not match its digest."""

    def __init__(self, path: str, array: str, where: str, cause: str) -> None:
        super().__init__(path, array, where, cause)
        self.path, self.array, self.where, self.cause = path, array, where, cause

    def __str__(self) -> str:
        return (
            f"{self.path} is corrupt: {self.array}, {self.where}: {self.cause}. "
            "Restore it from a copy, or record or import it again."
        )


class PhysicsError(ClawbackError):
    """A simulation that blew up. The episode fails, and what it recorded so far is kept."""


def how_to_install(extra: str) -> str:
    """Clawback is not on PyPI, so its name there would bring someone else's package."""
    return f"In Clawback's checkout, run: pip install '.[{extra}]'"


def with_others(error: MissingError, need: Callable[[], object]) -> MissingError:
    """`error`, and whatever `need` would fail on next, so that the user can put both right at once."""
    try:
        need()
    except ClawbackError as other:
        return MissingError(f"{error} {other}")
    return error
