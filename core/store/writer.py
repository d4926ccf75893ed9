"""Writing a recording, step by step or all at once."""

import itertools
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from clawback.core.arrays import Array, Floats, Ints
from clawback.core.decisions import Attempt, Decision
from clawback.core.errors import ClawbackError
from clawback.core.files import sync
from clawback.core.header import Header
from clawback.core.protocols import View
from clawback.core.state import FloorPlan, Frames, Poses
from clawback.core.store import layout
from clawback.core.store.appender import Appender, as_rows, clear_up, create_live, write_sealed
from clawback.core.store.chunks import Chunking
from clawback.core.store.marker import EndReason, State, Status
from clawback.core.store.reader import Reader
from clawback.core.store.recording import Recording, trajectory_digest


class Writer:
    """The one writer of a rollout folder. Each `add` is committed, and survives a crash, by the time it returns."""

    def __init__(self, store: Path) -> None:
        recording = Recording(store)
        self.path, self.header = store, recording.header
        self.decisions = list(recording.decisions)
        self._attempts = [attempt for attempt in recording.attempts if attempt.step == len(self.decisions)]
        self._appender = Appender(store)

    @classmethod
    @contextmanager
    def create(cls, folder: Path, header: Header, reset: Frames, plan: FloorPlan | None = None) -> Iterator["Writer"]:
        """Start a recording. One that is already in `folder` moves to `earlier/`, with the files made from it."""
        with _locked(folder):
            with _staged(folder) as staging:
                create_live(staging, layout.specs(header))
                Appender(staging).commit(_opening(header, reset.poses, plan) | _contact_columns(reset))
            yield cls(folder / layout.STORE_NAME)

    @classmethod
    @contextmanager
    def resume(cls, folder: Path) -> Iterator["Writer | None"]:
        """Go on with an interrupted or failed recording. A sealed one gives None, after any unfinished clearing up."""
        store = folder / layout.STORE_NAME
        with _locked(folder):
            marker = Reader(store).marker
            if marker.state.sealed and (store / layout.JOURNAL_FILE).exists():
                clear_up(store)
            yield None if marker.state.sealed else cls(store)

    @property
    def saved(self) -> Sequence[Attempt]:
        """The model calls made since the last decision. With `add`, this makes a writer the agent's `CallLog`."""
        return tuple(self._attempts)

    def add(self, attempt: Attempt, prompt: str) -> None:
        self._appender.commit(_call_columns([(attempt, prompt)]))
        self._attempts.append(attempt)

    def add_decision(self, decision: Decision, view: View) -> None:
        columns = {layout.TARGET_PIXELS: np.array([view.target_pixels]), layout.IMAGES: view.image[None]}
        self._appender.commit({layout.DECISIONS: _json_lines([decision]), **columns})
        self.decisions.append(decision)
        self._attempts.clear()

    def add_frames(self, commands: Floats, frames: Frames) -> None:
        """The frames that carry out the last decision."""
        self._appender.commit(_frame_columns(commands, np.full(len(commands), len(self.decisions) - 1), frames))

    def finish(self, end_reason: EndReason) -> None:
        """Mark the recording complete and seal it."""
        reader = Reader(self.path)
        digest = trajectory_digest(reader.blocks, self.decisions)
        shapes = {name: (chunking.spec, rows) for name, (chunking, rows) in reader.marker.arrays.items()}
        state = State(status="complete", end_reason=end_reason, trajectory_digest=digest)
        write_sealed(self.path, shapes, reader.blocks, state)

    def fail(self, end_reason: EndReason, error: str) -> None:
        """Mark the recording failed. It stays unsealed, so that it can be resumed once the cause is put right."""
        if not Reader(self.path).marker.state.sealed:
            self._appender.commit({}, State(status="failed", end_reason=end_reason, error=error))


@dataclass(frozen=True)
class Contents:
    """A whole episode. `frames` holds every contact, those of the reset included."""

    header: Header
    reset: Poses
    commands: Floats
    frame_step: Ints
    frames: Frames
    decisions: Sequence[Decision]
    status: Status
    end_reason: EndReason | None
    error: str | None = None
    calls: Sequence[tuple[Attempt, str]] = ()  # With their prompts.
    target_pixels: Sequence[int] | None = None
    plan: FloorPlan | None = None
    source_files: Mapping[str, bytes] = field(default_factory=dict)


def write_recording(folder: Path, contents: Contents) -> Path:
    """Write a sealed recording in one go. One that is already in `folder` moves to `earlier/`."""
    specs = layout.specs(contents.header)
    columns = _opening(contents.header, contents.reset, contents.plan) | _call_columns(contents.calls)
    columns |= _frame_columns(contents.commands, contents.frame_step, contents.frames)
    columns[layout.DECISIONS] = _json_lines(contents.decisions)
    if contents.target_pixels is not None:
        columns[layout.TARGET_PIXELS] = np.array(contents.target_pixels)
    for name, data in contents.source_files.items():
        specs[layout.SOURCE + name] = layout.byte_spec("A file kept from the imported folder")
        columns[layout.SOURCE + name] = np.frombuffer(data, np.uint8)
    rows = {name: [as_rows(name, Chunking.live(specs[name]), values)] for name, values in columns.items()}

    def blocks(name: str) -> list[Array]:
        return rows.get(name, [])

    digest = trajectory_digest(blocks, contents.decisions)
    state = State(
        status=contents.status, end_reason=contents.end_reason, error=contents.error, trajectory_digest=digest
    )
    with _locked(folder), _staged(folder) as staging:
        write_sealed(staging, {name: (spec, len(columns.get(name, ()))) for name, spec in specs.items()}, blocks, state)
    return folder / layout.STORE_NAME


def _opening(header: Header, reset: Poses, plan: FloorPlan | None) -> dict[str, Array]:
    columns = {layout.HEADER: _json_lines([header]), **_named(layout.RESET, reset)}
    return columns | (_named(layout.PLAN, plan) if plan else {})


def _frame_columns(commands: Floats, steps: Ints, frames: Frames) -> dict[str, Array]:
    poses = _named(layout.POSES, frames.poses)
    return {layout.COMMANDS: commands, layout.FRAME_STEP: steps, **poses, **_contact_columns(frames)}


def _contact_columns(frames: Frames) -> dict[str, Array]:
    return _named(layout.CONTACTS, frames.contacts) | _named(layout.PAIRS, frames.pairs)


def _call_columns(calls: Sequence[tuple[Attempt, str]]) -> dict[str, Array]:
    return {
        layout.ATTEMPTS: _json_lines(attempt for attempt, _ in calls),
        layout.PROMPTS: _json_lines(prompt for _, prompt in calls),
    }


def _named(names: dict[str, str], values: object) -> dict[str, Array]:
    return {name: getattr(values, attribute) for attribute, name in names.items()}


def _json_lines(values: Iterable[BaseModel | str]) -> Array:
    """A lone surrogate, which a model's JSON can hold and UTF-8 cannot, is written as a question mark."""
    plain = (value if isinstance(value, str) else value.model_dump() for value in values)
    text = "".join(json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n" for value in plain)
    return np.frombuffer(text.encode(errors="replace"), np.uint8)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # Slow to import, and only writers need it.

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / layout.LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ClawbackError(f"Another process is writing {folder}. Wait for it, or choose another --output.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A new store appears whole or not at all."""
    staging = folder / layout.STAGING_FOLDER
    shutil.rmtree(staging, ignore_errors=True)
    try:
        yield staging
        if (folder / layout.STORE_NAME).exists():
            _set_aside(folder)
        staging.rename(folder / layout.STORE_NAME)
        sync(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _set_aside(folder: Path) -> None:
    attempts = (folder / layout.EARLIER_FOLDER / f"attempt_{number:02d}" for number in itertools.count())
    earlier = next(attempt for attempt in attempts if not attempt.exists())
    earlier.mkdir(parents=True)
    for name in (*layout.DERIVED_FILES, layout.STORE_NAME):
        if (folder / name).exists():
            (folder / name).rename(earlier / name)
