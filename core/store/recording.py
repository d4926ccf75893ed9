"""A recording, read as typed values."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from clawback.core.arrays import Array, Floats, Ints, Pixels
from clawback.core.decisions import Attempt, Decision
from clawback.core.errors import ClawbackError, CorruptError
from clawback.core.files import digest
from clawback.core.header import Header
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.state import Contacts, FloorPlan, Pairs, Poses
from clawback.core.store import layout
from clawback.core.store.marker import EndReason, Status
from clawback.core.store.reader import Reader

Parsed = TypeVar("Parsed")


def trajectory_digest(blocks: Callable[[str], Iterable[Array]], decisions: Sequence[Decision]) -> str:
    """Covers commands, poses, contacts and actions, and nothing about how or when they were stored."""
    hashes = {name: hashlib.sha256() for name in layout.TRAJECTORY}
    for name, running in hashes.items():
        for block in blocks(name):
            running.update(np.ascontiguousarray(block).reshape(-1).data)
    actions = [(decision.action.skill, decision.action.condition) for decision in decisions]
    return digest({name: running.hexdigest() for name, running in hashes.items()}, actions)


class Recording:
    """A `rollout.zarr`, the folder that holds one, or a packed zip, up to its last commit.

    Every read is checked against the stored digests, and raises `CorruptError` if it differs.
    """

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        self.path = path / layout.STORE_NAME if (path / layout.STORE_NAME).is_dir() else path
        if not (self.path.is_file() or layout.looks_like_zarr(self.path)):
            raise ClawbackError(f"{path} is not a recording. Give a {layout.STORE_NAME}, its folder, or a packed zip.")
        self._reader = Reader(self.path)
        self._state = self._reader.marker.state
        self._require(layout.HEADER, layout.HEADER in self._reader.marker.arrays, "it is missing")
        headers = self._lines(layout.HEADER, Header.model_validate_json)
        self._require(layout.HEADER, len(headers) == 1, "it does not hold one header")
        self.header = headers[0]
        self._check_shapes()

    @property
    def folder(self) -> Path:
        """Where derived files sit, and what asset hints are relative to."""
        return self.path.parent

    @property
    def status(self) -> Status:
        return self._state.status

    @property
    def end_reason(self) -> EndReason | None:
        return self._state.end_reason

    @property
    def error(self) -> str | None:
        return self._state.error

    @property
    def sealed(self) -> bool:
        return self._state.sealed

    @property
    def content_digest(self) -> str:
        return self._reader.marker.content_digest

    @cached_property
    def trajectory_digest(self) -> str:
        return self._state.trajectory_digest or trajectory_digest(self._reader.blocks, self.decisions)

    @property
    def frame_count(self) -> int:
        return self._reader.rows(layout.COMMANDS)

    def commands(self, start: int = 0, stop: int | None = None) -> Floats:
        return self._reader.read(layout.COMMANDS, start, stop)

    def poses(self, start: int = 0, stop: int | None = None) -> Poses:
        return Poses(**{field: self._reader.read(name, start, stop) for field, name in layout.POSES.items()})

    @cached_property
    def reset_pose(self) -> Poses:
        """The one frame before any motion."""
        return Poses(**self._columns(layout.RESET))

    def pose_before(self, frame: int) -> Poses:
        """The one frame that precedes `frame`: what a decision starting there saw."""
        return self.poses(frame - 1, frame) if frame else self.reset_pose

    def array(self, name: str, start: int = 0, stop: int | None = None) -> Array:
        """Rows of any one array, by its name in the store, such as `objects/position`."""
        return self._reader.read(name, start, stop)

    @cached_property
    def frame_step(self) -> Ints:
        """For each frame, the decision that it carries out."""
        steps = self._reader.read(layout.FRAME_STEP)
        ordered = _within(steps, 0, len(self.decisions)) and bool(np.all(steps[1:] >= steps[:-1]))
        self._require(layout.FRAME_STEP, ordered, "it does not follow the decisions")
        return steps

    @cached_property
    def step_starts(self) -> Ints:
        """(D + 1,): decision d made the frames from `step_starts[d]` up to `step_starts[d + 1]`, and a Stop none."""
        return np.searchsorted(self.frame_step, np.arange(len(self.decisions) + 1))

    @cached_property
    def decisions(self) -> tuple[Decision, ...]:
        return self._lines(layout.DECISIONS, Decision.model_validate_json)

    @cached_property
    def attempts(self) -> tuple[Attempt, ...]:
        return self._lines(layout.ATTEMPTS, Attempt.model_validate_json)

    def prompts(self) -> tuple[str, ...]:
        """The prompt of each of `attempts`."""
        prompts = self._lines(layout.PROMPTS, lambda line: str(json.loads(line)))
        self._require(layout.PROMPTS, len(prompts) == len(self.attempts), "it does not have a prompt for each call")
        return prompts

    @cached_property
    def contacts(self) -> Contacts | None:
        if self.header.contact_source is None:
            return None
        contacts = Contacts(**self._columns(layout.CONTACTS))
        self._check_indices(layout.CONTACTS, contacts, link=len(LINK_NAMES), other=len(self.header.world.names))
        return contacts

    @cached_property
    def pairs(self) -> Pairs | None:
        if self.header.contact_source is None:
            return None
        pairs, count = Pairs(**self._columns(layout.PAIRS)), len(self.header.world.names)
        self._check_indices(layout.PAIRS, pairs, first=count, second=count)
        return pairs

    @cached_property
    def target_pixels(self) -> Ints | None:
        """Goal pixels at each decision."""
        counts = self._reader.read(layout.TARGET_PIXELS)
        return counts if len(counts) == len(self.decisions) else None

    def image(self, step: int) -> Pixels | None:
        """Exactly what the agent saw. Imports and replays have no images."""
        images = self._reader.read(layout.IMAGES, step, step + 1)
        return images[0] if len(images) else None

    @cached_property
    def floor_plan(self) -> FloorPlan | None:
        plan = FloorPlan(**self._columns(layout.PLAN))
        return plan if len(plan.walls) or len(plan.footprints) else None

    def source_file(self, name: str) -> bytes | None:
        """A file that an import kept from its HumanCLAW folder, such as `trajectory_after.npz`."""
        name = layout.SOURCE + name
        return self._reader.read(name).tobytes() if name in self._reader.marker.arrays else None

    def check(self) -> None:
        """Check the whole store, images and source files included."""
        self._reader.check()
        if trajectory_digest(self._reader.blocks, self.decisions) != self.trajectory_digest:
            raise CorruptError(str(self.path), layout.METADATA_FILE, "all frames", "the trajectory digest is wrong")

    def _columns(self, names: dict[str, str]) -> dict[str, Array]:
        return {field: self._reader.read(name) for field, name in names.items()}

    def _lines(self, name: str, parse: Callable[[bytes], Parsed]) -> tuple[Parsed, ...]:
        lines = self._reader.read(name).tobytes().splitlines()
        try:
            return tuple(map(parse, lines))
        except (ValueError, RecursionError):
            raise CorruptError(str(self.path), name, "all frames", "it is not the JSON that belongs there") from None

    def _check_shapes(self) -> None:
        arrays, world = self._reader.marker.arrays, self.header.world
        for name, spec in layout.specs(self.header).items():
            self._require(name, name in arrays, "it is missing")
            found = arrays[name][0].spec
            self._require(name, (found.dtype, found.row_shape) == (spec.dtype, spec.row_shape), "its shape is wrong")
        lengths = dict.fromkeys((layout.FRAME_STEP, *layout.POSES.values()), self.frame_count)
        lengths |= dict.fromkeys(layout.RESET.values(), 1)
        for names in (layout.CONTACTS, layout.PAIRS):
            lengths |= dict.fromkeys(names.values(), self._reader.rows(names["frame"]))
        for name, rows in lengths.items():
            self._require(name, self._reader.rows(name) == rows, f"it should have {rows} rows")
        indices = np.array([*world.dynamic, *(goal.other for goal in world.goals or ())])
        self._require(layout.HEADER, _within(indices, 0, len(world.names)), "it names objects that are not there")

    def _check_indices(self, names: dict[str, str], table: Contacts | Pairs, **counts: int) -> None:
        self._require(names["frame"], _within(table.frame, -1, self.frame_count), "a frame is out of range")
        for field, count in counts.items():
            self._require(names[field], _within(getattr(table, field), 0, count), "an index is out of range")

    def _require(self, name: str, holds: bool, cause: str) -> None:
        if not holds:
            raise CorruptError(str(self.path), name, "all frames", cause)


def intact_recording(folder: Path) -> Recording | None:
    """The recording in `folder`, if there is one and it passes its integrity check."""
    if not (folder / layout.STORE_NAME).exists():
        return None
    try:
        (recording := Recording(folder)).check()
    except CorruptError:
        return None
    return recording


def _within(values: Array, low: int, high: int) -> bool:
    return not len(values) or bool(low <= values.min() and values.max() < high)
