"""`clawback render`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from clawback.cli.console import finish, say, values
from clawback.cli.options import AssetOptions, BatchOptions, Crf, Force, OptionalOutput, Paths, Preset, command
from clawback.core.choices import ExoCamera
from clawback.core.errors import UsageError


def register(app: typer.Typer) -> None:
    @command(app, "render", "render-batch")
    def render(
        paths: Paths,
        assets: AssetOptions,
        batch: BatchOptions,
        output: OptionalOutput = None,
        exo_camera: Annotated[
            ExoCamera, typer.Option(help="follow keeps the body in view; paper is fixed behind it.")
        ] = "follow",
        top_down: Annotated[bool, typer.Option("--top-down", help="Also write top.mp4, from above.")] = False,
        resolution: Annotated[
            str | None, typer.Option(metavar="WxH", help="Of every view. Default: the recording's.")
        ] = None,
        ego_resolution: Annotated[str | None, typer.Option(metavar="WxH", help="Of the ego view alone.")] = None,
        steps: Annotated[
            str | None, typer.Option(metavar="START:STOP", help="Only these steps, from 0, with STOP left out.")
        ] = None,
        trajectory_path: Annotated[
            Path | None, typer.Option(metavar="NPZ", help="Render this edited trajectory_after.npz instead.")
        ] = None,
        preset: Preset = "veryfast",
        crf: Crf = 20,
        force: Force = False,
    ) -> None:
        """Write ego and exo videos."""
        from clawback.jobs.render import RenderOptions, render_videos

        sizes = _size(ego_resolution or resolution), _size(resolution)
        options = RenderOptions(*sizes, exo_camera, top_down, _steps(steps or ":"), preset, crf)
        outcomes = render_videos(paths, output, assets, batch, options, trajectory_path, force)
        for result in values(outcomes):
            for film in result.report.videos:
                say(f"{'rendered' if film.rendered else 'up to date'}  {result.folder / film.file}")
        finish(outcomes)


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,9})(?:\s*[xX,]\s*(\d{1,9}))?\s*", text)):
        raise UsageError(f"The resolution is {text!r}. Give it as 1280x720, or as 512 for a square.")
    return int(match[1]), int(match[2] or match[1])


def _steps(text: str) -> tuple[int | None, int | None]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})?\s*:\s*(\d{1,9})?\s*", text)):
        raise UsageError(f"--steps is {text!r}. Give START:STOP, such as 10:20, 10: or :20.")
    start, stop = (None if number is None else int(number) for number in match.groups())
    return start, stop
