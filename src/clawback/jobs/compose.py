"""Reasoning videos, from the ego and exo videos that exist or else straight from the recording."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawback.batch import BatchOptions, Outcome
from clawback.compose import theme
from clawback.compose.footage import VIEW_FILES, find_footage
from clawback.compose.reasoning import DESIGN_VERSION, Pacing, reasoning_frames
from clawback.compose.screen import View, fitted
from clawback.compose.story import tell
from clawback.core.cores import own_cores
from clawback.core.errors import MissingError, UsageError
from clawback.core.files import digest
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import REASONING_VIDEO, Recording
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
from clawback.jobs.scores.shown import entry_of, score_to_show
from clawback.render.frames import VERSION, ViewOptions, render_frames
from clawback.render.video import Encoding, Stamp, is_ours, read_stamp, write_video
from clawback.replay.score import Rules
from clawback.replay.score.rules import as_rules


@dataclass(frozen=True)
class Composed:
    path: Path
    views_from: Path | None  # The folder of the ego and exo videos; None if the views were rendered.
    up_to_date: bool  # So nothing was written.
    passed_over: tuple[str, ...]  # Why videos that exist were not used.


@dataclass(frozen=True)
class _Request:
    output: Path | None
    pacing: Pacing
    encoding: Encoding
    b_frames: bool
    rules: Rules | None
    threads: int | None
    force: bool
    assets: AssetOptions


def compose_videos(
    paths: Paths,
    output: str | Path | None = None,
    *,
    hold_s: float = 0.0,
    encoding: Encoding = Encoding(),
    b_frames: bool = False,
    rules: Rules | str | None = None,
    threads: int | None = None,
    force: bool = False,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> list[Outcome[Composed]]:
    """Write each rollout's reasoning video beside it, under the folder `output`, or to `output` if that ends in .mp4.

    `hold_s` pauses at each decision on the image that the agent saw. `threads` is the encoder's, in each worker.
    `b_frames` makes a smaller file more slowly, since they are dear even where the picture stands still.
    """
    if threads is not None and threads < 1:
        raise UsageError(f"--threads is {threads}. Give 1 or more.")
    place = None if output is None else Path(output)
    scoring = as_rules(rules) if rules else None
    request = _Request(place, Pacing(float(hold_s)), encoding, b_frames, scoring, threads, force, assets)
    sources = find_sources(paths)
    if place and _is_file_name(place) and len(sources) > 1:
        raise UsageError(f"--output {place} is one file, but {len(sources)} rollouts were found. Give a folder.")
    if place and place.name in VIEW_FILES.values():
        raise UsageError(f"--output {place} is the name of a view's video. Give another, such as {REASONING_VIDEO}.")
    return run_on_sources(functools.partial(_compose_one, request=request), sources, batch, uses_gpu=True)


def _is_file_name(output: Path) -> bool:
    return output.suffix.lower() == ".mp4" and not output.is_dir()


def _compose_one(source: Source, request: _Request) -> Composed:
    if request.output and _is_file_name(request.output):
        target, folders = request.output, [source.folder]
    else:
        target = output_folder(source, request.output) / REASONING_VIDEO
        folders = [target.parent, source.folder]
    recording = open_source(source, request.assets)
    footage, problems = find_footage(recording, folders)
    score = score_to_show(entry_of(source, request.rules, request.assets), recording)
    views_digest = footage.digest() if footage else VERSION
    options = request.pacing, request.encoding, request.b_frames
    settings = digest(DESIGN_VERSION, repr(options), score.to_json(), views_digest)
    stamp = Stamp(kind="reasoning", content_digest=recording.content_digest, settings_digest=settings)
    up_to_date = not request.force and read_stamp(target) == stamp
    if not up_to_date:
        refuse_to_replace(source, target, is_ours(target))
        views = footage.views() if footage else _rendered_views(source, recording, request.assets, problems)
        story = tell(recording, score)
        threads = request.threads or (
            2 * own_cores() if footage and own_cores() > 1 else None
        )  # Then encoding is the work.
        with write_video(target, theme.SIZE, story.fps, stamp, request.encoding, threads, request.b_frames) as writer:
            for frame in reasoning_frames(story, views, recording.image, request.pacing):
                writer.write(frame)
    return Composed(target, footage.ego.path.parent if footage else None, up_to_date, tuple(problems))


def _rendered_views(
    source: Source, recording: Recording, options: AssetOptions, problems: list[str]
) -> Iterable[Sequence[View]]:
    try:
        assets = open_assets(source, recording, options)
    except MissingError as error:
        why = " ".join(problems) or f"{source.folder} has no ego and exo videos."
        raise MissingError(f"{why} Rendering the views needs the scene and the body. {error}") from None
    size = theme.EXO.width, theme.EXO.height
    return render_frames(recording, assets, ViewOptions(_fitted_ego_size(recording), size))


def _fitted_ego_size(recording: Recording) -> tuple[int, int]:
    """The agent's own framing, at the size that the video shows it."""
    box = fitted(recording.header.settings.ego_size, theme.EGO)
    return max(box.width, 16), max(box.height, 16)
