"""HumanCLAW's step files, as decisions and model calls."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue

from clawback.core.actions import STOP, Action, parse_action
from clawback.core.decisions import Attempt, Decision, Plan, Review, Stage, Usage
from clawback.core.errors import ClawbackError
from clawback.core.files import read_model
from clawback.core.privacy import anonymous
from clawback.core.record import Foreign
from clawback.replay.humanclaw.folder import planner_file, verifier_file


class _StepFile(Foreign):
    """The last attempt of one stage."""

    prompt: str = ""
    response: JsonValue = None
    error: str | None = None

    @property
    def answer(self) -> dict[str, JsonValue] | None:
        return self.response if isinstance(self.response, dict) and self.error is None else None

    @property
    def problem(self) -> str | None:
        return None if self.answer is not None else anonymous(self.error or "The reply was not a JSON object.")

    def text(self, key: str) -> str:
        value = (self.answer or {}).get(key)
        return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)

    def call(self, step: int, stage: Stage) -> tuple[Attempt, str]:
        reply = self.response if isinstance(self.response, str) else json.dumps(self.response, ensure_ascii=False)
        usage = Usage.estimate(self.prompt, json.dumps(self.response))
        return Attempt(step=step, stage=stage, reply=reply, error=self.problem, usage=usage), self.prompt


def read_steps(
    folder: Path, executed: Sequence[Action], active_stop: bool | None
) -> tuple[list[Decision], list[tuple[Attempt, str]]]:
    """One decision for each executed action, and one more if the step after them is a Stop.

    `active_stop` is what the rollout's metrics say, if it has any. A last step that is not a Stop was never carried
    out, so it leaves its calls and no decision.
    """
    decisions, calls = [], []
    for step, action in enumerate([*executed, None]):
        planner, verifier = _read(folder / planner_file(step)), _read(folder / verifier_file(step))
        stages: dict[Stage, _StepFile | None] = {"planner": planner, "verifier": verifier}
        calls += [file.call(step, stage) for stage, file in stages.items() if file]
        if action is None and (_chose_stop(planner, verifier) if active_stop is None else active_stop):
            action = STOP
        if action is not None:
            decisions.append(_decision(action, planner, verifier))
    return decisions, calls


def _read(path: Path) -> _StepFile | None:
    return read_model(_StepFile, path) if path.exists() else None


def _chose_stop(planner: _StepFile | None, verifier: _StepFile | None) -> bool:
    """HumanCLAW also executes as a Stop any answer that names no action it knows."""
    replaced = verifier is not None and _verdict(verifier) == "replace"
    file, prefix = (verifier, "final_") if replaced else (planner, "")
    if file is None or file.answer is None:
        return False
    if (action_id := file.text(f"{prefix}action_id")).isdigit():
        return action_id not in tuple("0234567")
    try:
        return parse_action(file.text(f"{prefix}action_name")).is_stop
    except ClawbackError:
        return True


def _verdict(verifier: _StepFile) -> str:
    return verifier.text("verdict").strip().lower()


def _decision(action: Action, planner: _StepFile | None, verifier: _StepFile | None) -> Decision:
    plan = review = None
    if planner and planner.answer is not None:
        extra = planner.answer.get("additional_info")
        texts = {key: planner.text(key) for key in Plan.model_fields if key != "additional_info"}
        plan = Plan(**texts, additional_info=extra if isinstance(extra, dict) else {})
    if verifier and verifier.answer is not None:
        review = Review(
            verdict="replace" if _verdict(verifier) == "replace" else "accept", reason=verifier.text("reason")
        )
    return Decision(
        action=action,
        plan=plan,
        review=review,
        planner_error=planner.problem if planner else None,
        verifier_error=verifier.problem if verifier else None,
    )
