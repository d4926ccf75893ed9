"""The eight actions: their text, their skill and its condition."""

import re
from typing import Literal, TypeAlias

from clawback.core.errors import ClawbackError
from clawback.core.record import Record

Skill: TypeAlias = Literal[
    "walk_forward", "stand", "turn", "step_climb_up", "sit", "step_back", "side_walk", "step_climb_down"
]
SKILLS: tuple[Skill, ...] = (
    "walk_forward",
    "stand",
    "turn",
    "step_climb_up",
    "sit",
    "step_back",
    "side_walk",
    "step_climb_down",
)  # By action id.
WALK_METRES = {"slow": 0.2, "normal": 0.4, "fast": 0.6}


class Action(Record):
    """`condition` is what the motion generator gets; left is positive.

    walk_forward (x, z, yaw); turn (degrees); both climbs (rise, run); sit (height); step_back (x, z); side_walk (x).
    """

    skill: Skill
    condition: tuple[float, ...]
    text: str

    @property
    def id(self) -> int:
        return SKILLS.index(self.skill)

    @property
    def is_stop(self) -> bool:
        return self.skill == "stand"


STOP = Action(skill="stand", condition=(), text="Stop/Stand")
CLIMB_UP = Action(skill="step_climb_up", condition=(0.28, 0.30), text="Climb upstairs<normal>")
CLIMB_DOWN = Action(skill="step_climb_down", condition=(0.20, 0.40), text="Walk downstairs<normal>")


def walk(pace: str = "normal") -> Action:
    return Action(skill="walk_forward", condition=(0.0, WALK_METRES[pace], 0.0), text=f"Walk<forward><{pace}>")


def turn(left_degrees: float) -> Action:
    side, signed = _sideways(left_degrees, 10, 120)
    return Action(skill="turn", condition=(signed,), text=f"Turn<{side}><{abs(signed):g}>")


def sit(height_m: float = 0.5) -> Action:
    height_m = _clamp(height_m, 0.15, 0.85)
    return Action(skill="sit", condition=(height_m,), text=f"Sit down<{height_m:g}>")


def step_back(metres: float = 0.25) -> Action:
    metres = _clamp(metres, 0.1, 0.6)
    return Action(skill="step_back", condition=(0.0, -metres), text=f"Step back<{metres:g}>")


def side_step(left_metres: float = 0.25) -> Action:
    side, signed = _sideways(left_metres, 0.1, 0.5)
    return Action(skill="side_walk", condition=(signed,), text=f"Side step<{side}><{abs(signed):g}>")


def _clamp(value: float, low: float, high: float) -> float:
    return float(min(max(value, low), high))


def _sideways(left: float, low: float, high: float) -> tuple[str, float]:
    size = _clamp(abs(left), low, high)
    return ("left", size) if left >= 0 else ("right", -size)


def parse_action(text: str) -> Action:
    """The action that `text` names, in any case and spacing, with its value clamped. Anything unclear is an error."""
    name = re.sub(r"^\s*action id \d+\s*:", "", text.lower())
    words = re.findall(r"[a-z]+", name)
    numbers = [float(number) for number in re.findall(r"\d*\.?\d+", name)]
    signs = {1.0 if word == "left" else -1.0 for word in words if word in ("left", "right")}
    paces = {word for word in words if word in WALK_METRES}
    if len(numbers) <= 1 and len(paces) <= 1 and not re.search(r"-\s*\.?\d", name):
        match words:
            case ["stop"] | ["stand"] | ["stop", "stand"]:
                return STOP
            case ["climb" | "walk", "upstairs", *_] | ["climb", "up", *_]:
                return CLIMB_UP
            case ["climb" | "walk", "downstairs", *_] | ["climb", "down", *_]:
                return CLIMB_DOWN
            case ["walk", *rest] if set(rest) <= {"forward", *paces} and not numbers:
                return walk(*paces)
            case ["turn", *_] if len(signs) == 1 and numbers:
                return turn(signs.pop() * max(numbers[0], 1e-9))
            case ["sit", *_]:
                return sit(*numbers)
            case ["step", "back", *_]:
                return step_back(*numbers)
            case ["side", "step", *_] | ["sidestep", *_] if len(signs) == 1:
                return side_step(signs.pop() * max(numbers[0] if numbers else 0.25, 1e-9))
    raise ClawbackError(
        f"{text[:80]!r} is not an action. Use Walk<forward><slow|normal|fast>, Stop/Stand, Turn<left|right><degrees>, "
        "Climb upstairs<normal>, Sit down<height>, Step back<metres>, Side step<left|right><metres> "
        "or Walk downstairs<normal>."
    )
