"""What the planner needs of a model back end, and the response format that the back ends share."""

from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue, NonNegativeInt, ValidationError

from clawback.core.agent.replies import as_utf8
from clawback.core.decisions import Stage, Usage
from clawback.core.errors import ClawbackError
from clawback.core.record import Foreign

MAX_RESPONSE_BYTES = 4 << 20


class CallError(ClawbackError):
    """A call that got no answer, and may get one if it is tried again."""

    def __init__(self, message: str, retry_after_s: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class UnreachableError(CallError):
    """No connection to the server."""


class RefusedError(ClawbackError):
    """A provider's refusal of this episode's content. The episode fails, and the others go on."""


@dataclass(frozen=True)
class Request:
    prompt: str
    image_png: bytes
    stage: Stage
    step: int


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage | None = None
    cut_off: bool = False


class Transport(Protocol):
    def send(self, request: Request) -> Reply:
        """One call, with no retry. Raises `CallError`, `RefusedError` or `PermanentError`."""

    def close(self) -> None: ...


class _Part(Foreign):
    type: str = "text"
    text: str = ""


class _Message(Foreign):
    content: str | list[_Part] | None = None
    finish_reason: str | None = None


class _Choice(Foreign):
    message: _Message = _Message()
    finish_reason: str | None = None


class Response(_Message):
    """An OpenAI chat completion, or a queue worker's `response.json`."""

    choices: list[_Choice] | None = None
    usage: JsonValue = None
    error: JsonValue = None

    def reply(self) -> Reply:
        content, finish = self.content, self.finish_reason
        if self.choices:
            content, finish = content or self.choices[0].message.content, finish or self.choices[0].finish_reason
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type in ("text", "output_text"))
        cut_off = (finish or "").lower() in ("length", "max_tokens", "content_filter")
        return Reply(as_utf8(content or ""), _usage(self.usage), cut_off)


class _Details(Foreign):
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(Foreign):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt
    completion_tokens_details: _Details | None = None
    num_reasoning_tokens: NonNegativeInt | None = None


def _usage(value: JsonValue) -> Usage | None:
    """None where the provider gave no usable counts; the caller then estimates them, and says so."""
    try:
        usage = _Usage.model_validate(value)
    except ValidationError:
        return None
    visible, reasoning = usage.completion_tokens, usage.num_reasoning_tokens
    if reasoning is None:
        reasoning = (usage.completion_tokens_details or _Details()).reasoning_tokens or 0
        visible = max(visible - reasoning, 0)
    return Usage(input_tokens=usage.prompt_tokens, visible_output_tokens=visible, reasoning_tokens=reasoning)
