"""A recording's decisions as HumanCLAW's step files, which hold each stage's last attempt."""

import contextlib
import json

from pydantic import JsonValue

from clawback.core.actions import parse_action
from clawback.core.decisions import Attempt, Decision, Plan, Stage
from clawback.core.errors import ClawbackError
from clawback.core.files import parse_json
from clawback.core.store import Recording
from clawback.replay.humanclaw.folder import planner_file, verifier_file

_FILE_NAMES = {"planner": planner_file, "verifier": verifier_file}


def json_file(value: JsonValue) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def step_files(recording: Recording) -> dict[str, bytes]:
    imported = recording.header.origin == "import"
    contents: dict[tuple[int, Stage], dict[str, JsonValue]] = {}
    # An agent that calls no model has decisions and no attempts. An import has an attempt for each file that it had.
    for step, decision in enumerate(() if imported else recording.decisions):
        contents[step, "planner"] = _from_decision(_proposal(decision), decision.planner_error)
        if decision.review or decision.verifier_error:
            contents[step, "verifier"] = _from_decision(_verdict(decision), decision.verifier_error)
    for attempt, prompt in zip(recording.attempts, recording.prompts(), strict=True):
        key = attempt.step, attempt.stage
        if imported:
            contents[key] = {"prompt": prompt, **_as_imported(attempt)}
        elif key in contents:
            contents[key] |= {"prompt": prompt, "reply": attempt.reply}
    return {_FILE_NAMES[stage](step): json_file(content) for (step, stage), content in contents.items()}


def _from_decision(answer: dict[str, JsonValue], error: str | None) -> dict[str, JsonValue]:
    """A failed stage's response is left empty: HumanCLAW's `compose-video` stops at any other text."""
    return {"prompt": "", "response": answer} if error is None else {"prompt": "", "response": "", "error": error}


def _proposal(decision: Decision) -> dict[str, JsonValue]:
    plan, proposed = decision.plan or Plan(), decision.action
    if decision.review and decision.review.verdict == "replace":
        with contextlib.suppress(ClawbackError):  # A plan may name its action in words of its own.
            proposed = parse_action(plan.action_name)
    return {**plan.model_dump(), "action_id": proposed.id, "action_name": plan.action_name or proposed.text}


def _verdict(decision: Decision) -> dict[str, JsonValue]:
    review = decision.review.model_dump(include={"verdict", "reason"}) if decision.review else {}
    return {**review, "final_action_id": decision.action.id, "final_action_name": decision.action.text}


def _as_imported(attempt: Attempt) -> dict[str, JsonValue]:
    if attempt.error is not None:
        return {"response": attempt.reply or "", "error": attempt.error}
    return {"response": parse_json(attempt.reply or "{}", f"The reply at step {attempt.step}")}
