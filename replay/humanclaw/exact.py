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
from clawback.core.physics.habitat.rounding import saved_poses
from clawback.core.scene.assets import Assets, ChangedError
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.state import RESET_FRAME, Contacts, Frames, Pairs, SavedPoses
from clawback.core.store import Contents, Recording
from clawback.replay.humanclaw.folder import AFTER, BEFORE
from clawback.replay.humanclaw.trajectory import CARRIED_OVER, Arrays, object_names, read_poses, starts_at_rest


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
    before, after = (_kept(name, source_file(name)) for name in (BEFORE, AFTER))
    if not starts_at_rest(before):
        raise MissingError(
            f"{CARRIED_OVER} HumanCLAW does not save all of that state, so nothing can replay it exactly. "
            "Record each rollout in a process of its own, or with `clawback run`."
        )
    simulator = open_habitat(assets.scene, assets.body, header.settings.physics)
    names = [assets.scene.instances[index].handle for index in assets.scene.dynamic]
    if unknown := set(object_names(before, after)) - set(names):
        raise ChangedError(
            f"It moves {min(unknown)!r}, which is not a dynamic object of {assets.scene.instance_file}. "
            "Give the dataset that it was run in with --scene-dataset-config."
        )
    source = read_poses(before, after, len(commands), names)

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


def _mismatches(source: SavedPoses, replayed: SavedPoses, start: int, names: list[str]) -> Iterator[Mismatch]:
    for (field, saved), again in zip(source.columns().items(), replayed.columns().values(), strict=True):
        if len(places := np.argwhere((saved != again) | (np.signbit(saved) != np.signbit(again)))):
            row, *part = place = tuple(places[0, :-1])
            body = (names if field.startswith("object") else LINK_NAMES[1:])[part[0]] if part else LINK_NAMES[0]
            size = float(np.abs(saved[place].astype(np.float64) - again[place]).max())
            yield Mismatch(start + int(row), body, field, size if np.isfinite(size) else None)
