"""An imported rollout replayed on Habitat-Sim, and compared bit for bit with the arrays that HumanCLAW saved.

An import's own poses have been converted and rounded again, so the comparison is with the source files that it keeps.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from clawback.core.arrays import Floats, Ints
from clawback.core.errors import ClawbackError, MissingError
from clawback.core.files import read_npz
from clawback.core.header import Header
from clawback.core.physics.habitat import open_habitat
from clawback.core.physics.habitat.rounding import SavedPoses, saved_poses
from clawback.core.scene.assets import Assets
from clawback.core.scene.skeleton import JOINT_COUNT, LINK_NAMES
from clawback.core.state import RESET_FRAME, Contacts, Frames, Pairs
from clawback.core.store import Contents, Recording
from clawback.replay.humanclaw.folder import AFTER, BEFORE
from clawback.replay.humanclaw.trajectory import Arrays


@dataclass(frozen=True)
class Mismatch:
    """The first saved value that the replay does not give. `size` is None for an object that was saved as absent."""

    frame: int
    body: str
    field: str
    size: float | None


def source_difference(recording: Recording, assets: Assets) -> Mismatch | None:
    """None if every pose replays exactly. The replay stops at the first step that does not."""
    steps = _replay(recording.header, recording.commands(), recording.frame_step, recording.source_file, assets)
    return next((mismatch for _, mismatch in steps if mismatch), None)


def replayed_contacts(contents: Contents, assets: Assets) -> tuple[Contacts, Pairs]:
    """The contacts that HumanCLAW saw. Those of a replay that is not exact would be another rollout's, so it raises."""
    parts, header = [], contents.header
    for frames, mismatch in _replay(header, contents.commands, contents.frame_step, contents.source_files.get, assets):
        if mismatch:
            size = "" if mismatch.size is None else f" by {mismatch.size:.3g}"
            raise ClawbackError(
                f"{header.episode.key} does not replay exactly here: {mismatch.field} of {mismatch.body} differs{size} "
                f"at frame {mismatch.frame}. Use --contacts estimated, or import it on the kind of machine, and with "
                "the NumPy and SciPy, that it was recorded with."
            )
        parts.append(frames)
    return Contacts.join([part.contacts for part in parts]), Pairs.join([part.pairs for part in parts])


def _replay(
    header: Header, commands: Floats, frame_step: Ints, source_file: Callable[[str], bytes | None], assets: Assets
) -> Iterator[tuple[Frames, Mismatch | None]]:
    """The reset frame, then each step, under the contact-query schedule that the rollout had."""
    simulator = open_habitat(assets.scene, assets.body, header.settings.physics)
    names = [assets.scene.instances[index].handle for index in assets.scene.dynamic]
    before, after = (_kept(name, source_file(name)) for name in (BEFORE, AFTER))
    source = SavedPoses.join([_initial(before, names), _realised(after, len(commands), names)])

    def compared(frames: Frames, start: int) -> tuple[Frames, Mismatch | None]:
        replayed = saved_poses(frames.poses, header.pelvis_offset_m)
        found = _mismatches(source[start + 1 : start + 1 + len(replayed)], replayed, start, names)
        return frames, min(found, key=lambda mismatch: mismatch.frame, default=None)

    yield compared(simulator.reset(np.array(header.initial_xb_world_75, np.float32)), RESET_FRAME)
    for _, start, count in zip(*np.unique(frame_step, return_index=True, return_counts=True), strict=True):
        yield compared(simulator.step(commands[start : start + count]), int(start))


def _kept(name: str, data: bytes | None) -> Arrays:
    if data is None:
        raise MissingError(f"The recording does not hold the {name} that it was imported from. Import it again.")
    return Arrays(read_npz(io.BytesIO(data), name), name)


def _initial(before: Arrays, names: list[str]) -> SavedPoses:
    saved = before.texts("initial_object_names", None)
    positions = before.floats("initial_object_position", len(saved), 3, absent_ok=True)
    rotations = before.floats("initial_object_rotation", len(saved), 4, absent_ok=True)
    return SavedPoses(
        before.floats("initial_human_transl", 3)[None],
        before.floats("initial_human_global_orient", 3)[None],
        before.floats("initial_human_body_pose", JOINT_COUNT, 3)[None],
        _by_name(dict(zip(saved, positions, strict=True)), names, 1, 3),
        _by_name(dict(zip(saved, rotations, strict=True)), names, 1, 4),
    )


def _realised(after: Arrays, frames: int, names: list[str]) -> SavedPoses:
    def objects(field: str, width: int) -> Floats:
        tracks = {
            name: after.floats(f"object_{index:03d}_{field}", frames, width, absent_ok=True)
            for index, name in enumerate(after.texts("object_names", None))
        }
        return _by_name(tracks, names, frames, width)

    body = after.floats("transl", frames, 3), after.floats("global_orient", frames, 3)
    joints = after.floats("body_pose", frames, JOINT_COUNT, 3)
    return SavedPoses(*body, joints, objects("position", 3), objects("rotation", 4))


def _by_name(tracks: dict[str, Floats], names: list[str], frames: int, width: int) -> Floats:
    values = np.empty((frames, len(names), width), np.float32)
    for column, name in enumerate(names):
        values[:, column] = tracks.get(name, np.nan)
    return values


def _mismatches(source: SavedPoses, replayed: SavedPoses, start: int, names: list[str]) -> Iterator[Mismatch]:
    for (field, saved), again in zip(source.columns().items(), replayed.columns().values(), strict=True):
        if len(places := np.argwhere((saved != again) | (np.signbit(saved) != np.signbit(again)))):
            row, *part = place = tuple(places[0, :-1])
            body = (names if field.startswith("object") else LINK_NAMES[1:])[part[0]] if part else LINK_NAMES[0]
            size = float(np.abs(saved[place].astype(np.float64) - again[place]).max())
            yield Mismatch(start + int(row), body, field, size if np.isfinite(size) else None)
