"""The two rule sets, and the thresholds that `--set` and `--sweep` change."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self, TypeAlias, get_args

from pydantic import Field, ValidationError, field_validator

from clawback.core.errors import UsageError
from clawback.core.header import Floor
from clawback.core.record import Record

RuleSet: TypeAlias = Literal["standard", "humanclaw"]
Value: TypeAlias = str | float

MAX_SWEEP_VALUES = 100


class Rules(Record):
    """`standard` follows the paper's definitions. `humanclaw` follows its released evaluator, for the leaderboard."""

    name: RuleSet = "standard"
    find_pixel_threshold: int = Field(default=100, ge=1, le=10**8, description="a whole number from 1 to 10^8")
    nav_distance_m: float = Field(default=0.2, ge=0, le=100, description="metres from 0 to 100")
    nav_relaxed_distance_m: float = Field(default=1.0, ge=0, le=100, description="metres from 0 to 100")
    fixed_contact_min_height_m: float = Field(default=0.0205, ge=0, le=10, description="metres from 0 to 10")
    margin_clearance_m: float = Field(default=0.0005, ge=0, le=10, description="metres from 0 to 10")
    initial_penetration_threshold_m: float = Field(default=0.01, ge=0, le=10, description="metres from 0 to 10")
    jerk_stride: int = Field(default=8, ge=1, le=1000, description="a whole number from 1 to 1000")
    jerk_smooth_window: int = Field(default=3, ge=1, le=999, description="an odd number from 1 to 999")

    @field_validator("jerk_smooth_window")
    @classmethod
    def _centred(cls, window: int) -> int:
        if window % 2 == 0:
            raise ValueError("a centred window is odd")
        return window

    @property
    def as_released(self) -> bool:
        return self.name == "humanclaw"

    @property
    def other(self) -> Self:
        """The other rule set, with the same thresholds."""
        return self.model_copy(update={"name": "standard" if self.as_released else "humanclaw"})

    @property
    def label(self) -> str:
        """The name, with each threshold that is not the paper's."""
        changes = [f"{key}={value:g}" for key in THRESHOLDS if (value := getattr(self, key)) != _DEFAULTS[key]]
        return f"{self.name} ({', '.join(changes)})" if changes else self.name

    def contact_height_m(self, floor: Floor) -> float:
        """How far above the floor a fixed contact must be to count as a collision."""
        least = 0.0 if self.as_released else floor.stage_margin_m + self.margin_clearance_m
        return max(self.fixed_contact_min_height_m, least)

    def reset(self, key: str) -> Self:
        """With one threshold as in the paper."""
        return self.changed({key: _DEFAULTS[key]} if key else {})

    def changed(self, thresholds: Mapping[str, Value]) -> Self:
        rules = self
        for key, value in thresholds.items():
            if key not in THRESHOLDS:
                raise UsageError(f"{key[:80]!r} is not a threshold. Choose from: {', '.join(THRESHOLDS)}.")
            try:
                rules = self.model_validate(dict(rules) | {key: value})
            except ValidationError:
                raise UsageError(f"{key} cannot be {str(value)[:80]!r}. Give {THRESHOLDS[key]}.") from None
        return rules


THRESHOLDS = {key: field.description for key, field in Rules.model_fields.items() if key != "name"}
_DEFAULTS = {key: Rules.model_fields[key].default for key in THRESHOLDS}


def as_rules(rules: Rules | str | None) -> Rules:
    """Rules, given them or their name. None is the default set."""
    if isinstance(rules, Rules):
        return rules
    if rules is not None and rules not in get_args(RuleSet):
        raise UsageError(f"{rules[:80]!r} is not a rule set. Choose from: {', '.join(get_args(RuleSet))}.")
    return Rules.model_validate({"name": rules or "standard"})


def parse_assignments(texts: Iterable[str]) -> dict[str, str]:
    """`KEY=VALUE` options by key."""
    values: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise UsageError(f"{text[:80]!r} is not KEY=VALUE. The keys are: {', '.join(THRESHOLDS)}.")
        if values.setdefault(key, value) != value:
            raise UsageError(f"{key[:80]} is given two values. Give one, or use --sweep {key[:80]}=A,B.")
    return values


def sweep_rules(rules: Rules, key: str, values: Iterable[Value]) -> tuple[Rules, ...]:
    """`rules` at each distinct value of one threshold, in rising order."""
    values = list(values)
    if not 1 <= len(values) <= MAX_SWEEP_VALUES:
        raise UsageError(f"A sweep takes from 1 to {MAX_SWEEP_VALUES} values, not {len(values)}.")
    return tuple(sorted({rules.changed({key: value}) for value in values}, key=lambda each: getattr(each, key)))
