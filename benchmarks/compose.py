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
        remark="No B-frames; both views are rendered at the 448 pixels that the video shows",
    )
    clawback("render", rollout, *FIXTURE_FLAGS)
    for job, options, remark in (
        ("compose from existing videos", (), "veryfast and CRF 20, but without the preset's B-frames"),
        ("the same with --b-frames", ("--b-frames",), "HumanCLAW's encoder settings; 1280x720 against its 896x726"),
    ):
        timings = cold_and_warm(lambda cache, options=options: clawback(*compose, *options, cache=cache))
        yield Row(job, **timings, baseline=composing, remark=remark)
