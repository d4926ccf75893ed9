"""All that the agent carries from one step to the next. It travels in each plan, so a recording resumes exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from pydantic import NonNegativeInt, ValidationError

from clawback.core.actions import Action
from clawback.core.arrays import Floats, Vector
from clawback.core.decisions import Decision
from clawback.core.record import Record

Phase: TypeAlias = Literal["travel", "close_in", "reach_sideways", "line_up", "sit"]


class Notes(Record):
    phase: Phase = "travel"
    phase_steps: int = 0  # Spent in this phase; while travelling, since the route last got shorter.
    position: Vector | None = None  # Of the pelvis's (x, z) and the floor, when the action was chosen.
    shortest_route_m: float | None = None
    seen: bool = False
    looked: bool = False
    seat: NonNegativeInt | None = None
    failed_seats: tuple[int, ...] = ()
    bumps: tuple[Vector, ...] = ()  # Places that the body could not walk into.

    @classmethod
    def recall(cls, history: Sequence[Decision]) -> Self:
        """Blank after a step that another agent took."""
        plan = history[-1].plan if history else None
        try:
            return cls.model_validate(plan.additional_info.get("scripted", {}) if plan else {})
        except ValidationError:
            return cls()

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def entering(self, phase: Phase, **changes: object) -> Self:
        return self.but(phase=phase, phase_steps=0, shortest_route_m=None, **changes)


@dataclass(frozen=True)
class Move:
    """An action, the sentences that explain it, and the notes for the next step."""

    action: Action
    notes: Notes
    progress: str
    goal: str
    reason: str


def place(xz: Floats, floor_m: float) -> Vector:
    return round(float(xz[0]), 3), round(floor_m, 3), round(float(xz[1]), 3)
