"""Ego and exo videos of rollouts."""

import functools
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clawback.batch import BatchOptions, Outcome
from clawback.core.choices import ExoCamera
from clawback.core.errors import ClawbackError
from clawback.core.files import read_model, write_atomically
from clawback.core.record import Record
from clawback.core.scene.assets import AssetOptions, Assets, hints
from clawback.core.store import RENDER_REPORT, Recording
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import (
    Paths,
    find_sources,
    open_assets,
    open_source,
    output_folder,
    refuse_to_replace,
    run_on_sources,
)
from clawback.render.context import renderer_name
from clawback.render.films import Film, RenderOptions, film_path, make_films
from clawback.render.video import is_ours

__all__ = ["RenderOptions", "RenderReport", "Rendered", "render_recording", "render_videos"]


class RenderReport(Record):
    """What `render_report.json` holds."""

    format: Literal["clawback_render_v1"]
    source_hints: tuple[str, ...]  # Where the rollout was.
    trajectory_hints: tuple[str, ...]  # Where the edited trajectory was, if one was used.
    content_digest: str
    status: str  # Of the recording.
    first_frame: int  # 0 is the reset frame.
    frame_count: int
    fps: float
    exo_camera: ExoCamera
    preset: str
    crf: int
    videos: tuple[Film, ...]
    renderer: str | None  # None if every video was up to date.
    seconds: float


@dataclass(frozen=True)
class Rendered:
    folder: Path
    report: RenderReport

    @property
    def videos(self) -> dict[str, Path]:
        return {film.view: self.folder / film.file for film in self.report.videos}


def render_videos(
    paths: Paths,
    output: str | Path | None = None,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
    options: RenderOptions = RenderOptions(),
    trajectory: str | Path | None = None,
    force: bool = False,
) -> list[Outcome[Rendered]]:
    """Write each rollout's ego.mp4, exo.mp4 and render_report.json, beside it or under `output`."""
    work = functools.partial(_render_source, output=output, assets=assets, options=options, force=force)
    return run_on_sources(work, find_sources(paths, trajectory), batch, uses_gpu=True)


def _render_source(
    source: Source, output: str | Path | None, assets: AssetOptions, options: RenderOptions, force: bool
) -> Rendered:
    folder = output_folder(source, output)
    earlier = _saved_report(folder)
    refuse_to_replace(source, folder / RENDER_REPORT, ours=earlier is not None)
    for view in options.views:
        reported = earlier is not None and any(film.view == view for film in earlier.videos)
        refuse_to_replace(source, film_path(folder, view), ours=reported or is_ours(film_path(folder, view)))
    recording = open_source(source, assets, evidence=False)
    return render_recording(recording, open_assets(source, recording, assets), folder, options, force, source)


def render_recording(
    recording: Recording,
    assets: Assets,
    folder: Path,
    options: RenderOptions = RenderOptions(),
    force: bool = False,
    source: Source | None = None,
) -> Rendered:
    """One open recording, in this process. `source` is what the report points back to, if not the recording."""
    started = time.perf_counter()
    films, frames = make_films(recording, assets, folder, options, force), options.frames(recording)
    report = RenderReport(
        format="clawback_render_v1",
        source_hints=hints(source.path if source else recording.path, folder),
        trajectory_hints=hints(source.trajectory, folder) if source and source.trajectory else (),
        content_digest=recording.content_digest,
        status=recording.status,
        first_frame=frames.start,
        frame_count=len(frames),
        fps=recording.header.settings.physics.fps,
        exo_camera=options.exo_camera,
        preset=options.preset,
        crf=options.crf,
        videos=films,
        renderer=renderer_name() if any(film.rendered for film in films) else None,
        seconds=round(time.perf_counter() - started, 3),
    )
    earlier = _saved_report(folder)
    if report.renderer or earlier is None or earlier.source_hints != report.source_hints:
        write_atomically(folder / RENDER_REPORT, report.model_dump_json(indent=2) + "\n")
    return Rendered(folder, report)


def _saved_report(folder: Path) -> RenderReport | None:
    try:
        return read_model(RenderReport, folder / RENDER_REPORT)
    except ClawbackError:
        return None
