"""Timing one command through the command line, and through the Python API."""

import pickle
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import clawback
from benchmarks import harness
from benchmarks.harness import Row


@dataclass(frozen=True)
class Call:
    """One command in both spellings. It writes only to `out`, which is kept as `keep` for later ones to read."""

    arguments: list[object]
    function: str
    keywords: dict[str, object]
    keep: Path | None = None


def time_call(job: str, call: Call, out: Path, cache: Path, cold: bool = True) -> Row:
    """If it is timed `cold`, `cache` must start empty."""
    first = _through_command(call, out, cache) if cold else None
    warm = _through_command(call, out, cache)
    shutil.rmtree(out, ignore_errors=True)
    seconds = _through_python(call, out.with_name("call.pickle"), cache)
    if call.keep:
        out.rename(call.keep)
    return Row(job, warm, first, remark=f"Python API {seconds:.3g} s")


def _through_command(call: Call, out: Path, cache: Path) -> harness.Timing:
    shutil.rmtree(out, ignore_errors=True)
    return harness.clawback(*call.arguments, cache=cache)


def _through_python(call: Call, note: Path, cache: Path) -> float:
    """The first call in a new interpreter, once the function is imported."""
    note.write_bytes(pickle.dumps((call.function, call.keywords)))
    harness.time_process([sys.executable, "-m", "benchmarks.calls", note], cache)
    return float(note.read_text())


if __name__ == "__main__":
    name, keywords = pickle.loads(Path(sys.argv[1]).read_bytes())
    function, start = getattr(clawback, name), time.perf_counter()
    result = function(**keywords)
    seconds = time.perf_counter() - start
    for outcome in result if isinstance(result, list) else ():
        if isinstance(outcome, clawback.Outcome):
            outcome.unwrap()
    Path(sys.argv[1]).write_text(str(seconds))
