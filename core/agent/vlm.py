"""The benchmark's agent: a planner, and a verifier for its riskier choices."""

import functools
import io
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from PIL import Image

from clawback.core.actions import Action, walk
from clawback.core.agent.config import ModelConfig
from clawback.core.agent.prompts import Prompts, Route, Situation, describe_history, is_marked
from clawback.core.agent.queue_transport import QueueTransport
from clawback.core.agent.replies import ReplyError, read_plan, read_review
from clawback.core.agent.transport import CallError, RefusedError, Reply, Request, Transport, UnreachableError
from clawback.core.arrays import Pixels
from clawback.core.decisions import Attempt, Decision, Plan, Usage
from clawback.core.errors import MissingError, PermanentError, how_to_install
from clawback.core.privacy import anonymous
from clawback.core.protocols import CallLog, Observation

ATTEMPTS = 5
MAX_SILENT_STEPS = 3
_SILENT = "No answer came."

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class _Failure:
    """Why none of a stage's attempts could be used."""

    error: str


@dataclass(frozen=True)
class VlmAgent:
    """It keeps no state: the history and the step's saved calls come with each observation."""

    transport: Transport
    prompts: Prompts
    target: str
    max_steps: int
    retry_wait_s: float = 1.0
    sleep: Callable[[float], object] = time.sleep

    def decide(self, observation: Observation) -> Decision:
        step, history, image = observation.step, observation.history, _png(observation.image)
        situation = Situation(observation.instruction, self.target, step, self.max_steps, describe_history(history))
        planned = self._ask(
            Request(self.prompts.planner(situation), image, "planner", step), read_plan, observation.calls
        )
        if isinstance(planned, _Failure):
            return _fall_back(planned.error, history)
        plan, action = planned
        route = choose_route(plan, action, history)
        if route is None:
            return Decision(action=action, plan=plan)
        request = Request(self.prompts.verifier(situation, route, plan, action), image, "verifier", step)
        reviewed = self._ask(request, functools.partial(read_review, proposed=action, route=route), observation.calls)
        if isinstance(reviewed, _Failure):
            return Decision(action=action, plan=plan, verifier_error=reviewed.error)
        return Decision(action=reviewed[1], plan=plan, review=reviewed[0])

    def _ask(self, request: Request, read: Callable[[str], Parsed], calls: CallLog) -> Parsed | _Failure:
        """One stage. Answers from before an interruption count as attempts; calls that got none are made again."""
        answered = [call for call in calls.saved if call.stage == request.stage and call.reply is not None]
        if answered and answered[-1].error is None:
            return read(str(answered[-1].reply))
        errors: list[Exception] = [ReplyError(call.error) for call in answered]
        while len(errors) < ATTEMPTS:
            if len(errors) > len(answered):
                asked_s = errors[-1].retry_after_s if isinstance(errors[-1], CallError) else 0.0
                self.sleep(max(self.retry_wait_s * 2 ** (len(errors) - 1), asked_s))
            try:
                return self._attempt(request, read, calls)
            except (CallError, ReplyError) as error:
                errors.append(error)
        if all(isinstance(error, UnreachableError) for error in errors):
            raise PermanentError(f"{errors[-1]} Start it or correct its address, then run again with --resume.")
        silent = all(isinstance(error, CallError) for error in errors)
        return _Failure(anonymous(f"{_SILENT} {errors[-1]}" if silent else str(errors[-1])))

    def _attempt(self, request: Request, read: Callable[[str], Parsed], calls: CallLog) -> Parsed:
        def save(reply: Reply | None, error: Exception | None) -> None:
            attempt = Attempt(
                step=request.step,
                stage=request.stage,
                reply=reply.text if reply else None,
                error=anonymous(str(error)) if error else None,
                usage=(reply.usage or Usage.estimate(request.prompt, reply.text)) if reply else None,
            )
            calls.add(attempt, request.prompt)

        reply = None
        try:
            reply = self.transport.send(request)
            if reply.cut_off:
                raise ReplyError("The provider cut the reply off. If it is long, raise max_tokens.")
            parsed = read(reply.text)
        except (CallError, ReplyError, RefusedError, PermanentError) as error:
            save(reply, error)
            raise
        save(reply, None)
        return parsed


def choose_route(plan: Plan, action: Action, history: Sequence[Decision]) -> Route | None:
    """The question that the verifier is asked about this action, if any."""
    match action.skill:
        case "walk_forward":
            return "walk"
        case "step_climb_up":
            return "climb_up"
        case "stand":
            return "stop_after_sit" if is_marked(plan, "stop_after_sit") else "stop"
        case "turn" if is_marked(plan, "turn_for_sit"):
            begun = history and history[-1].action.skill == "turn" and is_marked(history[-1].plan, "turn_for_sit")
            return None if begun else "turn_for_sit"
    return None


def _fall_back(error: str, history: Sequence[Decision]) -> Decision:
    """A slow step, unless the model has gone silent for good: such an episode would measure the outage."""
    recent = [error, *(decision.planner_error or "" for decision in history[1 - MAX_SILENT_STEPS :])]
    if sum(text.startswith(_SILENT) for text in recent) == MAX_SILENT_STEPS:
        raise PermanentError(
            f"The model has not answered for {MAX_SILENT_STEPS} steps in a row.{error.removeprefix(_SILENT)} "
            "Check its server, then run again with --resume."
        )
    return Decision(action=walk("slow"), planner_error=error)


def _png(image: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=3)
    return file.getvalue()


def open_transport(config: ModelConfig) -> Transport:
    """Checks the key and the package, and sends nothing."""
    if config.backend == "filesystem_queue":
        return QueueTransport(config)
    try:
        from clawback.core.agent.openai_transport import OpenAITransport
    except ModuleNotFoundError as error:
        raise MissingError(
            f"The {config.backend} back end needs the {error.name} package. {how_to_install('models')}"
        ) from None
    return OpenAITransport(config)
