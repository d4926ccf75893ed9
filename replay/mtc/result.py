"""What the metrics give back."""

from dataclasses import asdict, dataclass

import numpy as np
from pydantic import JsonValue

from clawback.core.arrays import Floats

PART_LABELS = {
    "posture": "Posture",
    "vertical_motion": "Vertical motion",
    "foot_interaction": "Foot interaction",
    "smoothness": "Smoothness",
}
_DEPTH_LABELS = {
    "r_col": "Share of frames penetrating",
    "d_max": "Greatest depth (m)",
    "d_cond": "Mean depth when penetrating (m)",
    "i_pd": "Mean depth (m)",
}
WITHOUT_GROUND = "_without_ground"
VALUE_LABELS = {
    "adaptation_score": "Motion adaptation score",
    **PART_LABELS,
    **_DEPTH_LABELS,
    **{key + WITHOUT_GROUND: f"{label}, without the ground" for key, label in _DEPTH_LABELS.items()},
}


@dataclass(frozen=True)
class Glitch:
    """Source frames, both included, in which a joint jumps as no body can. They are left out of the statistics."""

    first_frame: int
    last_frame: int
    joint: str
    jump_m: float

    def describe(self, clip: str) -> str:
        frames = f"{self.first_frame}-{self.last_frame}"
        return f"{clip}: frames {frames} are left out as a capture glitch; {self.joint} jumps {self.jump_m:.2f} m."


@dataclass(frozen=True)
class Adaptation:
    """Both mappings have the keys of `PART_LABELS`. A part is its distance over that of ordinary walking."""

    parts: dict[str, float]
    distances: dict[str, float]
    glitches: tuple[Glitch, ...]

    @property
    def score(self) -> float:
        return sum(self.parts.values()) / len(self.parts)


@dataclass(frozen=True)
class PenetrationEvent:
    """An unbroken run of frames inside one object. `frame`, `link` and `depth_m` are those of its deepest moment."""

    frame: int
    first_frame: int
    last_frame: int
    link: str
    object: str
    depth_m: float
    ground: bool


@dataclass(frozen=True)
class Penetration:
    depth_m: Floats  # (T,), T >= 1.
    depth_without_ground_m: Floats
    events: tuple[PenetrationEvent, ...]
    samples: int  # On the whole body, in each frame.

    def values(self) -> dict[str, float]:
        clutter = _summarise(self.depth_without_ground_m)
        return _summarise(self.depth_m) | {key + WITHOUT_GROUND: value for key, value in clutter.items()}


def _summarise(depth_m: Floats) -> dict[str, float]:
    colliding = int(np.count_nonzero(depth_m))
    return {
        "r_col": colliding / len(depth_m),
        "d_max": float(depth_m.max()),
        "d_cond": float(depth_m.sum()) / max(colliding, 1),
        "i_pd": float(depth_m.mean()),
    }


@dataclass(frozen=True)
class MtcScore:
    """One clip's metrics. What could not be computed is None, and `notes` says why."""

    name: str
    frames: int
    fps: float
    adaptation: Adaptation | None
    penetration: Penetration | None
    notes: tuple[str, ...] = ()

    def values(self) -> dict[str, float | None]:
        """Every key of `VALUE_LABELS`."""
        values: dict[str, float | None] = dict.fromkeys(VALUE_LABELS)
        if self.adaptation:
            values.update(self.adaptation.parts, adaptation_score=self.adaptation.score)
        if self.penetration:
            values.update(self.penetration.values())
        return values

    def as_json(self) -> dict[str, JsonValue]:
        adaptation, penetration = self.adaptation, self.penetration
        return {
            "clip": self.name,
            "frames": self.frames,
            "fps": self.fps,
            **self.values(),
            "frechet_distances": dict(adaptation.distances) if adaptation else None,
            "glitches": [asdict(glitch) for glitch in adaptation.glitches] if adaptation else None,
            "samples": penetration.samples if penetration else None,
            "events": [asdict(event) for event in penetration.events] if penetration else None,
            "notes": list(self.notes),
        }
