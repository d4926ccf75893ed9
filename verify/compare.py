"""Comparing a replay with its recording, byte for byte."""

import itertools
from collections.abc import Iterator

import numpy as np

from clawback.core.arrays import Array
from clawback.core.header import World
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.state import RESET_FRAME, Contacts, Frames, Pairs, Poses
from clawback.core.store import Recording
from clawback.verify.verdict import Difference

_STEPS_AT_ONCE = 100


def first_difference(recording: Recording, replay: Iterator[Frames]) -> Difference | None:
    """`replay` yields the reset frame and then each step's frames. It is not run much past a difference."""
    world, start = recording.header.world, RESET_FRAME
    while parts := list(itertools.islice(replay, 1 if start == RESET_FRAME else _STEPS_AT_ONCE)):
        replayed = Frames.join(parts)
        stop = start + len(replayed.poses)
        poses = recording.reset_pose if start == RESET_FRAME else recording.poses(start, stop)
        found = list(_pose_differences(poses, replayed.poses, start, world))
        if recording.header.contact_source == "recorded":
            for recorded, again in ((recording.contacts, replayed.contacts), (recording.pairs, replayed.pairs)):
                if recorded is not None:
                    rows = slice(*np.searchsorted(recorded.frame, [start, stop]))
                    found += _contact_differences(recorded[rows], again, world)
        if found:
            return min(found, key=lambda difference: difference.frame)
        start = stop
    return None


def _unequal(recorded: Array, replayed: Array) -> Array:
    """Where the bits differ, so that 0.0 is not -0.0."""
    unequal: Array = recorded.view(np.uint32) != replayed.astype(recorded.dtype).view(np.uint32)
    return unequal


def _size(recorded: Array, replayed: Array) -> float | None:
    size = float(np.abs(recorded.astype(np.float64) - replayed).max())
    return size if np.isfinite(size) else None


def _pose_differences(recorded: Poses, replayed: Poses, start: int, world: World) -> Iterator[Difference]:
    for (field, was), now in zip(recorded.columns().items(), replayed.columns().values(), strict=True):
        if (unequal := _unequal(was, now)).any():
            place = np.unravel_index(unequal.argmax(), unequal.shape)[:-1]
            if field.startswith("object"):
                body = world.names[world.dynamic[place[1]]]
            else:
                body = LINK_NAMES[place[1] + 1 if len(place) > 1 else 0]
            yield Difference(frame=start + int(place[0]), body=body, field=field, size=_size(was[place], now[place]))


def _contact_differences(recorded: Contacts | Pairs, replayed: Contacts | Pairs, world: World) -> Iterator[Difference]:
    def at(row: int, field: str, size: float | None) -> Difference:
        table = min((each for each in (recorded, replayed) if row < len(each)), key=lambda each: int(each.frame[row]))
        body = LINK_NAMES[table.link[row]] if isinstance(table, Contacts) else world.names[table.first[row]]
        return Difference(frame=int(table.frame[row]), body=body, field=field, size=size)

    shared = min(len(recorded), len(replayed))
    for (field, was), now in zip(recorded.columns().items(), replayed.columns().values(), strict=True):
        if (unequal := _unequal(was[:shared], now[:shared])).any():
            row = int(np.argwhere(unequal)[0, 0])
            yield at(row, f"contact {field}", _size(was[row], now[row]) if was.dtype.kind == "f" else None)
    if len(recorded) != len(replayed):
        yield at(shared, "contact count", abs(len(recorded) - len(replayed)))
