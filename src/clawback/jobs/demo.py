"""`demo`: every tool once, with nothing to download."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clawback.jobs.compose import compose_videos
from clawback.jobs.metrics import Scoreboard, metrics
from clawback.jobs.render import render_videos
from clawback.jobs.report import report
from clawback.jobs.run import run
from clawback.jobs.verify import verify_rollouts
from clawback.verify.verdict import Verification


@dataclass(frozen=True)
class Demo:
    folder: Path  # Holds the recording, `metrics.json` and the three videos.
    verification: Verification
    scores: Scoreboard
    page: Path


def demo(output: str | Path = "demo", progress: Callable[[str], object] = lambda _: None) -> Demo:
    """Record the scripted agent's way to a couch in a generated home, and put it through every other tool."""
    progress("Recording")
    folder = run(output)[0].unwrap().folder
    progress("Verifying")
    verification = verify_rollouts(folder)[0].unwrap()
    progress("Scoring")
    scores = metrics(folder, write_json=True)
    progress("Rendering")
    render_videos(folder)[0].unwrap()
    progress("Composing")
    compose_videos(folder)[0].unwrap()
    progress("Writing the review page")
    return Demo(folder, verification, scores, report(folder, Path(output) / "report").index)
