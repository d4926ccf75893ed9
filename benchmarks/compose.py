"""Reasoning videos of the house rollout: from its ego and exo videos, and straight from the recording."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import FIXTURE_FLAGS, HOUSE, Baseline, Row, baseline, clawback, cold_and_warm


def measure(scratch: Path) -> Iterator[Row]:
    rollout = scratch / "house"
    clawback("import", HOUSE, "-o", rollout, *FIXTURE_FLAGS)
    compose = ("compose", rollout, "--force", *FIXTURE_FLAGS)
    composing, rendering = baseline("compose", 9.6), baseline("render", 145.0)
    method = rendering.method if rendering.method == composing.method else "partly scaled"
    yield Row(
        "recording to reasoning video",
        **cold_and_warm(lambda cache: clawback(*compose, cache=cache), repeats=1),
        baseline=Baseline(rendering.seconds + composing.seconds, method),
    )
    clawback("render", rollout, *FIXTURE_FLAGS)
    yield Row(
        "compose from existing videos",
        **cold_and_warm(lambda cache: clawback(*compose, cache=cache)),
        baseline=composing,
        remark="1280x720 with a closing card, against 896 pixels wide",
    )
