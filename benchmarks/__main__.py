"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all of them, and prints Markdown tables."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import FIXTURES, HEADING, line

NAMES = (
    "verify",
    "render",
    "compose",
    "rescore",
    "record",
    "motion",
    "mtc",
    "habitat",
    "commands",
    "batch",
    "report",
    "scenes",
    "long_episode",
    "scaling",
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        raise SystemExit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
    if not FIXTURES.is_dir():
        raise SystemExit(f"The fixtures are not at {FIXTURES}. Set CLAWBACK_SHARED.")
    if len(names) == 1:
        return _run(names[0])
    # A process each, so that none inherits another's memory, threads or baseline.
    failed = [name for name in names or NAMES if subprocess.run([sys.executable, "-m", "benchmarks", name]).returncode]
    sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)


def _run(name: str) -> None:
    print(f"\n## {name}\n\n{HEADING}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CLAWBACK_CACHE"] = str(Path(scratch, "cache"))
        for row in importlib.import_module(f"benchmarks.{name}").measure(Path(scratch)):
            print(line(row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
