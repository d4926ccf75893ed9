"""An episode of 10,000 steps: what its last steps cost against its first, and the commands that then read it."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, clawback
from clawback.core import actions
from clawback.core.decisions import Decision
from clawback.core.protocols import Observation
from clawback.jobs.run import run

STEPS = 10_000


def measure(scratch: Path) -> Iterator[Row]:
    clock = []

    class Spinner:
        def __init__(self, *_: object) -> None:
            pass

        def decide(self, observation: Observation) -> Decision:
            clock.append(time.process_time())
            return Decision(action=actions.turn(30 if observation.step % 2 else -30))

    (profile := scratch / "small.json").write_text(json.dumps({"name": "small", "ego_size": [64, 64]}))
    run(scratch / "long", agent=Spinner, max_steps=STEPS, profile=profile)[0].unwrap()
    costs = [1000 * (after - before) for before, after in zip(clock, clock[1:], strict=False)]  # noqa: RUF007
    first, last = statistics.median(costs[:500]), statistics.median(costs[-500:])
    yield Row(f"record {STEPS:,} steps", remark=f"{first:.1f} ms of CPU a step at first, {last:.1f} ms at last")
    for command in ("info", "metrics", "verify", "pack"):
        yield Row(f"{command}, {STEPS:,} steps", warm=clawback(command, scratch / "long"))
