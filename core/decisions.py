"""What an agent said and did at one step, and every model call behind it."""

import math
from typing import Literal, TypeAlias

from pydantic import JsonValue, ValidationInfo, field_validator

from clawback.core.actions import Action, parse_action
from clawback.core.record import Record

Stage: TypeAlias = Literal["planner", "verifier"]


class Plan(Record):
    """The planner's answer, under the benchmark's field names."""

    visible_state: str = ""
    mid_level_progress_analysis: str = ""
    mid_level_goal: str = ""
    low_level_action_reasoning: str = ""
    action_name: str = ""
    additional_info: dict[str, JsonValue] = {}


class Review(Record):
    """The verifier's answer. `route` names the question it was asked, where that is known."""

    verdict: Literal["accept", "replace"]
    reason: str = ""
    route: str | None = None


class Decision(Record):
    """`action` is what was executed. A stage that failed every attempt has an error and no answer: a fallback."""

    action: Action
    plan: Plan | None = None
    review: Review | None = None
    planner_error: str | None = None
    verifier_error: str | None = None

    @field_validator("action", mode="before")
    @classmethod
    def _from_text(cls, action: object, info: ValidationInfo) -> object:
        return parse_action(action) if isinstance(action, str) and info.mode == "python" else action


class Usage(Record):
    input_tokens: int
    visible_output_tokens: int
    reasoning_tokens: int = 0
    exact: bool = True

    @classmethod
    def estimate(cls, prompt: str, reply: str) -> "Usage":
        """For a provider that reports none: a token every four characters."""
        return cls(
            input_tokens=math.ceil(len(prompt) / 4), visible_output_tokens=math.ceil(len(reply) / 4), exact=False
        )


class Attempt(Record):
    """One model call. `reply` and `usage` are None if no answer came; `error` says why the attempt was not used."""

    step: int
    stage: Stage
    reply: str | None = None
    error: str | None = None
    usage: Usage | None = None


class Cost(Record):
    """An episode's totals, as another program reported them."""

    vlm_calls: int
    token_source: str
    input_tokens: int
    visible_output_tokens: int
    reasoning_tokens: int = 0
