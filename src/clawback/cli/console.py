"""Printing. Results go to standard output and all else to standard error; no text is ever read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

import typer

from clawback.batch import NotRunError, Outcome
from clawback.batch.progress import printable
from clawback.core.privacy import without_keys

T = TypeVar("T")


def say(text: object = "") -> None:
    """A line of the result, never wrapped."""
    print(printable(text))


def say_json(value: object, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent, allow_nan=False))


def note(text: object) -> None:
    print(printable(text), file=sys.stderr)


def complain(error: object) -> None:
    note(without_keys(f"Error: {error}"))


def show_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None, left: int = 1
) -> None:
    """The first `left` columns are aligned left and the rest right. Blank column names leave out the heading."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False, show_header=any(columns))
    for number, column in enumerate(columns):
        table.add_column(printable(column), justify="left" if number < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    if title:
        say(title)
    width = None if sys.stdout.isatty() else 1000  # Nothing is folded in a file or a pipe.
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip(" ") for line in capture.get().rstrip("\n").split("\n")), sep="\n")


def values(outcomes: Iterable[Outcome[T]]) -> list[T]:
    """The results of the jobs that succeeded."""
    return [outcome.unwrap() for outcome in outcomes if outcome.ok]


def finish(outcomes: Sequence[Outcome[T]], exit_code: int = 0) -> None:
    """Name each failed job, and exit non-zero if there is one. `exit_code` is what the results themselves call for."""
    failures: dict[str, list[Outcome[T]]] = {}
    skipped = sum(isinstance(outcome.error, NotRunError) for outcome in outcomes)
    for outcome in outcomes:
        if outcome.ok and outcome.attempts > 1:
            note(f"{outcome.name} succeeded at the second attempt.{_log(outcome)}")
        elif outcome.error and not isinstance(outcome.error, NotRunError):
            failures.setdefault(f"{outcome.error}{_log(outcome)}", []).append(outcome)
    for message, failed in failures.items():
        names = ", ".join(outcome.name for outcome in failed)
        complain(message if len(outcomes) == 1 or message.startswith(names) else f"{names}: {message}")
    if len(outcomes) > 1:
        done = sum(outcome.ok for outcome in outcomes)
        counts = (len(outcomes) - done - skipped, "failed"), (skipped, "not started")
        note(f"{done} of {len(outcomes)} done" + "".join(f", {count} {word}" for count, word in counts if count) + ".")
    errors = (failed[0].error for failed in failures.values())
    if codes := {exit_code, *(error.exit_code for error in errors if error)} - {0}:
        raise typer.Exit(min(codes))


def _log(outcome: Outcome[T]) -> str:
    return f" Log: {outcome.log}" if outcome.log else ""
