"""A recording's ego, exo and top videos, made only where they are missing or out of date."""

import contextlib
from dataclasses import asdict, dataclass
from pathlib import Path

from clawback.core.cores import own_cores
from clawback.core.errors import UsageError
from clawback.core.files import digest
from clawback.core.record import Record
from clawback.core.scene.assets import Assets
from clawback.core.store import VIEW_VIDEOS, Recording
from clawback.render.frames import VERSION, ViewName, ViewOptions, drawn_digest, render_frames
from clawback.render.video import Encoding, Stamp, read_stamp, write_video


@dataclass(frozen=True)
class RenderOptions(ViewOptions):
    top_down: bool = False  # Adds top.mp4.
    steps: tuple[int | None, int | None] = (None, None)  # The first step, and the one to stop before.
    preset: str = "veryfast"
    crf: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        Encoding(self.preset, self.crf)
        start, stop = self.steps
        if (start or 0) < 0 or (stop is not None and stop <= (start or 0)):
            raise UsageError(f"--steps {start or 0}:{stop} holds no step. Give START:STOP, from 0, with STOP left out.")

    @property
    def views(self) -> tuple[ViewName, ...]:
        return ("ego", "exo", "top") if self.top_down else ("ego", "exo")

    def frames(self, recording: Recording) -> range:
        """What the first step's decision saw, and then the steps' motion."""
        start, stop, count = self.steps[0] or 0, self.steps[1], len(recording.decisions)
        if start and start >= count:
            raise UsageError(f"{recording.path} has {count} steps, counted from 0. Start --steps before {count}.")
        return range(int(recording.step_starts[start]), int(recording.step_starts[min(stop or count, count)]) + 1)


class Film(Record):
    view: ViewName
    file: str
    size: tuple[int, int]
    frame_count: int
    rendered: bool  # False if it was already up to date.


def film_path(folder: Path, view: ViewName) -> Path:
    return folder / VIEW_VIDEOS[view]


def make_films(
    recording: Recording, assets: Assets, folder: Path, options: RenderOptions = RenderOptions(), force: bool = False
) -> tuple[Film, ...]:
    frames, drawn = options.frames(recording), drawn_digest(recording)
    encoding, fps = Encoding(options.preset, options.crf), recording.header.settings.physics.fps
    sizes = {view: options.size(view, recording) for view in options.views}

    def stamp(view: ViewName) -> Stamp:
        camera = options.exo_camera if view == "exo" else None
        settings = digest(
            VERSION,
            assets.scene.digest,
            assets.body.digest,
            sizes[view],
            camera,
            frames.start,
            frames.stop,
            asdict(encoding),
        )
        whole = len(frames) == recording.frame_count + 1
        return Stamp(kind=view, content_digest=drawn, settings_digest=settings, whole=whole)

    due = [view for view in options.views if force or read_stamp(film_path(folder, view)) != stamp(view)]
    if due:
        threads = max(own_cores() // len(due), 1)
        with contextlib.ExitStack() as stack:
            writers = [
                stack.enter_context(
                    write_video(film_path(folder, view), sizes[view], fps, stamp(view), encoding, threads)
                )
                for view in due
            ]
            for images in stack.enter_context(
                contextlib.closing(render_frames(recording, assets, options, due, frames))
            ):
                for writer, image in zip(writers, images, strict=True):
                    writer.write(image)
    return tuple(
        Film(view=view, file=film_path(folder, view).name, size=size, frame_count=len(frames), rendered=view in due)
        for view, size in sizes.items()
    )
