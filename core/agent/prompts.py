"""Prompt templates: ours, or a folder of the user's."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Literal, TypeAlias, get_args

from clawback import resources
from clawback.core.actions import Action
from clawback.core.decisions import Decision, Plan
from clawback.core.errors import ClawbackError
from clawback.core.files import digest, read_bytes, suggest

Route: TypeAlias = Literal["walk", "stop", "climb_up", "turn_for_sit", "stop_after_sit"]

DEFAULT_PROMPTS = Path(resources.__file__).parent / "prompts" / "v1"
HISTORY_STEPS = 10
MAX_TEMPLATE_BYTES = 1 << 20

_PLANNER_FIELDS = ("instruction", "target", "step", "max_steps", "history")
_QUESTION_FIELDS = (*_PLANNER_FIELDS, "visible_state", "goal", "reasoning", "action", "action_id")
_FIELDS = {
    "planner": _PLANNER_FIELDS,
    "verifier": (*_QUESTION_FIELDS, "question"),
    **{f"question_{route}": _QUESTION_FIELDS for route in get_args(Route)},
}


@dataclass(frozen=True)
class Situation:
    """What every prompt may mention. `step` counts from 0, as in the recording."""

    instruction: str
    target: str
    step: int
    max_steps: int
    history: str


@dataclass(frozen=True)
class Prompts:
    templates: dict[str, str]  # By file name, without `.txt`.

    @property
    def sha256(self) -> str:
        return digest(self.templates)

    def planner(self, situation: Situation) -> str:
        return Template(self.templates["planner"]).safe_substitute(vars(situation))

    def verifier(self, situation: Situation, route: Route, plan: Plan, action: Action) -> str:
        fields = vars(situation) | {
            "visible_state": plan.visible_state,
            "goal": plan.mid_level_goal,
            "reasoning": plan.low_level_action_reasoning,
            "action": action.text,
            "action_id": action.id,
        }
        question = Template(self.templates[f"question_{route}"]).safe_substitute(fields)
        return Template(self.templates["verifier"]).safe_substitute(fields, question=question)


def load_prompts(folder: Path | None = None) -> Prompts:
    """All seven templates. A byte-order mark, line endings and outer blank lines change neither text nor hash."""
    return Prompts({name: _read((folder or DEFAULT_PROMPTS) / f"{name}.txt", _FIELDS[name]) for name in _FIELDS})


def _read(path: Path, fields: Sequence[str]) -> str:
    if not path.is_file():
        raise ClawbackError(
            f"The prompt template {path} is missing. --prompts needs all of {', '.join(_FIELDS)} as .txt files; "
            "`clawback config --write-prompts DIR` writes a set to start from."
        )
    try:
        text = "\n".join(read_bytes(path, MAX_TEMPLATE_BYTES).decode("utf-8-sig").splitlines()).strip()
    except UnicodeDecodeError:
        raise ClawbackError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not text or "\0" in text:
        raise ClawbackError(f"{path} holds no UTF-8 text. Write the prompt into it, and save it as UTF-8.")
    for name in Template(text).get_identifiers():
        if name not in fields:
            raise ClawbackError(f"{path}: unknown placeholder ${name}. {suggest(name, fields)} A dollar sign is $$.")
    return text


def describe_history(history: Sequence[Decision]) -> str:
    """The last ten decisions, shortened, one JSON object a line."""
    steps = range(max(len(history) - HISTORY_STEPS, 0), len(history))
    return "\n".join(json.dumps(_recall(step, history[step]), ensure_ascii=False) for step in steps) or "(none yet)"


def _recall(step: int, decision: Decision) -> dict[str, object]:
    entry: dict[str, object] = {"step": step}
    if plan := decision.plan:
        entry |= {"saw": _shorten(plan.visible_state, 240), "goal": _shorten(plan.mid_level_goal, 120)}
        entry |= {mark: True for mark in ("turn_for_sit", "stop_after_sit") if is_marked(plan, mark)}
        if decision.review and decision.review.verdict == "replace":
            entry["rejected_by_verifier"] = _shorten(plan.action_name, 60)
            entry["because"] = _shorten(decision.review.reason, 200)
    elif decision.planner_error:
        entry["note"] = "no usable answer came at this step"
    return entry | {"executed": decision.action.text}


def is_marked(plan: Plan | None, mark: str) -> bool:
    return plan is not None and str(plan.additional_info.get(mark)).lower() in ("true", "1")


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
