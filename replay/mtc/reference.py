"""Walking statistics, and a clip's distance from them."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from clawback import resources
from clawback.core.errors import ClawbackError
from clawback.core.files import read_model
from clawback.core.record import Record
from clawback.replay.mtc.features import Track, features_of, pelvis_speed_m_s
from clawback.replay.mtc.gaussian import Gaussian, frechet_distance
from clawback.replay.mtc.joints import HUMAN_JOINTS
from clawback.replay.mtc.result import PART_LABELS, Adaptation

PIECE_S = 10.0
MAX_JOINTS = 200
_MIN_SPEED_M_S = 0.05
_TIME_SCALES = (0.2, 3.0)  # Beyond them, a piece is a run among strolls, or mostly standing.

Number = Annotated[float, Field(gt=-1e30, lt=1e30)]


class Subspace(Record):
    frames: int
    mean: tuple[Number, ...]
    covariance: tuple[tuple[Number, ...], ...]
    normaliser: float = Field(gt=1e-12)  # The median distance of a reference clip from the others.

    @functools.cached_property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.frames, np.array(self.mean), np.array(self.covariance))


class Reference(Record):
    """Level walking, for one set of joints."""

    format: Literal["clawback_mtc_reference_v1"]
    joints: tuple[str, ...]  # The pelvis first.
    feet: tuple[str, ...]
    speed_m_s: float  # What every clip was time-scaled to.
    clips: tuple[str, ...]
    notes: tuple[str, ...] = ()
    subspaces: dict[str, Subspace]

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        widths = (6 * (len(self.joints) - 1), 3, 2 * len(self.feet), 3 * len(self.joints))
        for name, width in zip(PART_LABELS, widths, strict=True):
            part = self.subspaces.get(name)
            if not part or {len(part.mean), len(part.covariance), *map(len, part.covariance)} != {width}:
                raise ValueError(f"{name} must have a mean of {width} values and a covariance to match")
        return self


def load_reference(path: Path) -> Reference:
    return read_model(Reference, path)


@functools.cache
def default_reference() -> Reference:
    """For human skeletons, from CMU's level walks."""
    return load_reference(Path(resources.__file__).with_name("walking_reference.json"))


def adaptation_of(track: Track, reference: Reference) -> Adaptation:
    _check_joints(track, reference.joints, reference.feet, "the reference is")
    distances = {
        name: frechet_distance(Gaussian.fit(rows), reference.subspaces[name].gaussian)
        for name, rows in features_of(track).items()
    }
    parts = {name: distance / reference.subspaces[name].normaliser for name, distance in distances.items()}
    return Adaptation(parts, distances, track.glitches)


def fit_reference(tracks: Sequence[Track]) -> Reference:
    joints, feet = tracks[0].joints.names, _feet(tracks[0])
    if not 1 < len(joints) <= MAX_JOINTS:
        raise ClawbackError(f"{tracks[0].name} has {len(joints)} joints. Give a body with 2 to {MAX_JOINTS}.")
    for track in tracks:
        _check_joints(track, joints, feet, f"{tracks[0].name} is")
    named = [replace(track, name=Path(track.name).name) for track in tracks]
    walks, speed_m_s, notes = _walking([piece for track in named for piece in _pieces(track)])
    scaled = [features_of(walk, time_scale) for walk, time_scale in walks]
    plain = [features_of(walk) for walk, _ in walks]
    subspaces = {}
    for name in PART_LABELS:
        pooled = Gaussian.fit(np.concatenate([features[name] for features in scaled]))
        normaliser = np.median(
            [
                frechet_distance(Gaussian.fit(own[name]), pooled.without(Gaussian.fit(share[name])))
                for own, share in zip(plain, scaled, strict=True)
            ]
        )
        if normaliser <= 1e-9 + 1e-5 * np.sqrt(np.trace(pooled.covariance)):
            raise ClawbackError(
                f"The reference clips do not differ in {PART_LABELS[name].lower()}, so they set no scale for it. "
                "Give at least two different walks."
            )
        subspaces[name] = Subspace(
            frames=pooled.frames,
            mean=tuple(pooled.mean.tolist()),
            covariance=tuple(map(tuple, pooled.covariance.tolist())),
            normaliser=float(normaliser),
        )
    return Reference(
        format="clawback_mtc_reference_v1",
        joints=joints,
        feet=feet,
        speed_m_s=speed_m_s,
        clips=tuple(walk.name for walk, _ in walks),
        notes=(*(glitch.describe(track.name) for track in named for glitch in track.glitches), *notes),
        subspaces=subspaces,
    )


def _pieces(track: Track) -> list[Track]:
    if track.seconds < 1.5 * PIECE_S:
        return [track]
    runs = [part for run in track.runs for part in np.array_split(run, max(round(len(run) / track.fps / PIECE_S), 1))]
    pieces = [replace(track, name=f"{track.name}, piece {number}", runs=(run,)) for number, run in enumerate(runs, 1)]
    return [piece for piece in pieces if piece.seconds >= 1.0]


def _walking(pieces: Sequence[Track]) -> tuple[list[tuple[Track, float]], float, list[str]]:
    """The pieces that can be brought to the common speed, each with its time scale; that speed; and what was left."""
    speeds = [pelvis_speed_m_s(piece) for piece in pieces]
    common = float(np.median([speed for speed in speeds if speed > _MIN_SPEED_M_S] or [_MIN_SPEED_M_S]))
    walks, notes = [], []
    for piece, speed in zip(pieces, speeds, strict=True):
        if speed > _MIN_SPEED_M_S and _TIME_SCALES[0] < common / speed < _TIME_SCALES[1]:
            walks.append((piece, common / speed))
        else:
            notes.append(f"{piece.name} is left out: at {speed:.2f} m/s it is not walking like the rest.")
    if len(walks) < 2:
        raise ClawbackError(
            f"A reference needs at least two walks, but there {'is one' if walks else 'are none'}. "
            + "".join(f"{note} " for note in notes[:3])
            + f"Give more clips, or a take of at least {1.5 * PIECE_S:g} s, which is cut into pieces."
        )
    return walks, common, notes


def _feet(track: Track) -> tuple[str, ...]:
    return tuple(track.joints.names[foot] for foot in track.joints.feet)


def _check_joints(track: Track, joints: tuple[str, ...], feet: tuple[str, ...], other: str) -> None:
    def describe(names: tuple[str, ...], others: tuple[str, ...]) -> str:
        own = [name for name in names if name not in others] or names
        return "the human skeleton" if names == HUMAN_JOINTS else f"{len(names)} joints ({', '.join(own[:3])}...)"

    if track.joints.names != joints:
        raise ClawbackError(
            f"{track.name} moves {describe(track.joints.names, joints)}, but {other} for other joints: "
            f"{describe(joints, track.joints.names)}. Use a reference fitted to walks of the same body, with "
            "`clawback mtc reference`."
        )
    if _feet(track) != feet:
        raise ClawbackError(
            f"{track.name} has the feet {', '.join(_feet(track))}, but {other} for {', '.join(feet)}. "
            "Name the same ones with --feet."
        )
