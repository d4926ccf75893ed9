"""`clawback demo`."""

from pathlib import Path

import typer

from clawback.cli.console import note, say
from clawback.cli.metrics import show_scoreboard
from clawback.cli.options import Output, command


def register(app: typer.Typer) -> None:
    @command(app, "demo")
    def demo(output: Output = Path("demo")) -> None:
        """Record, verify, score, render and compose one episode, with nothing to download."""
        from clawback.core.store import EGO_VIDEO, EXO_VIDEO, METRICS_FILE, REASONING_VIDEO, STORE_NAME
        from clawback.jobs.demo import demo

        result = demo(output, progress=lambda stage: note(f"{stage}..."))
        say(f"{result.verification.verdict}: {result.verification.reason}\n")
        show_scoreboard(result.scores)
        say()
        for name in (STORE_NAME, METRICS_FILE, EGO_VIDEO, EXO_VIDEO, REASONING_VIDEO):
            say(result.folder / name)
        say(result.page)
        raise typer.Exit(result.verification.exit_code)
