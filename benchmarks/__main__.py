"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all of them, and prints Markdown tables."""

import importlib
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
    for name in names or NAMES:
        print(f"\n## {name}\n\n{HEADING}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"benchmarks.{name}").measure(Path(scratch)):
                print(line(row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
