"""`clawback compose`."""

from pathlib import Path
from typing import Annotated

import typer

from clawback.cli.console import finish, note, say, values
from clawback.cli.options import OUTPUT_NAMES, AssetOptions, BatchOptions, Crf, Force, Paths, Preset, RuleSet, command

_OUTPUT = typer.Option(
    *OUTPUT_NAMES,
    metavar="DIR|FILE.mp4",
    help="Where to write, mirroring PATH; or one video's name. Default: beside each rollout.",
)


def register(app: typer.Typer) -> None:
    @command(app, "compose", "compose-video", "compose-video-batch")
    def compose(
        paths: Paths,
        assets: AssetOptions,
        batch: BatchOptions,
        output: Annotated[Path | None, _OUTPUT] = None,
        hold: Annotated[float, typer.Option(metavar="SECONDS", help="Pause at each decision, to read it.")] = 0.0,
        rules: RuleSet = None,
        preset: Preset = "veryfast",
        crf: Crf = 20,
        b_frames: Annotated[bool, typer.Option("--b-frames", help="Make a smaller file, more slowly.")] = False,
        threads: Annotated[int | None, typer.Option(metavar="N", hidden=True)] = None,
        force: Force = False,
    ) -> None:
        """Make reasoning videos: both views, the agent's words, a map and a timeline."""
        from clawback.jobs.compose import compose_videos
        from clawback.render.video import Encoding

        outcomes = compose_videos(
            paths,
            output,
            hold_s=hold,
            encoding=Encoding(preset, crf),
            b_frames=b_frames,
            rules=rules,
            threads=threads,
            force=force,
            assets=assets,
            batch=batch,
        )
        for video in values(outcomes):
            for problem in video.passed_over:
                note(f"Not used: {problem}")
            say(f"{video.path}{' (up to date)' if video.up_to_date else ''}")
        finish(outcomes)
