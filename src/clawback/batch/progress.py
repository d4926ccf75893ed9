"""What a batch shows on standard error while it runs."""

import contextlib
import datetime
import re
import sys
import time
from collections.abc import Callable, Iterator

_LINE_EVERY_S = 30
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Text that cannot steer a terminal: control characters are spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


@contextlib.contextmanager
def progress(total: int, shown: bool) -> Iterator[Callable[[bool], None]]:
    """Yields the function to call as each job ends, with whether it succeeded."""
    started = last_line = time.monotonic()
    done = failed = 0
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(_bar(total)) if shown and sys.stderr.isatty() else None

        def advance(ok: bool) -> None:
            nonlocal done, failed, last_line
            done, failed, now = done + 1, failed + (not ok), time.monotonic()
            left = datetime.timedelta(seconds=round((now - started) * (total - done) / done))
            status = f"{done}/{total} done, {f'{failed} failed, ' if failed else ''}{left} left"
            if bar:
                bar(done, status)
            elif shown and now - last_line >= _LINE_EVERY_S:  # A log file, such as Slurm's.
                last_line = now
                print(status, file=sys.stderr, flush=True)

        yield advance


@contextlib.contextmanager
def _bar(total: int) -> Iterator[Callable[[int, str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = TimeElapsedColumn(), BarColumn(), "{task.description}"
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task(f"0/{total} done", total=total)
        yield lambda done, status: bar.update(task, completed=done, description=status)
