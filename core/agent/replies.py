"""Reading a model's reply. Whatever does not clearly name one action is an error, never a Stop."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import TypeAlias

from pydantic import JsonValue

from clawback.core.actions import Action, parse_action
from clawback.core.decisions import Plan, Review
from clawback.core.errors import ClawbackError

Answer: TypeAlias = dict[str, JsonValue]

_OBJECT_START = re.compile(r'\{\s*"')
_MAX_OBJECTS = 200
_MAX_NESTING = 32


class ReplyError(ClawbackError):
    """A reply that cannot be used. The attempt fails, and the model is asked again."""


def read_plan(reply: str) -> tuple[Plan, Action]:
    answers = _answers(reply, "action_name")
    actions = {_action(answer, "action_id", "action_name") for answer in answers}
    if len(actions) > 1:
        raise ReplyError("The reply holds several answers that name different actions.")
    answer = answers[-1]
    texts = {name: _text(answer.get(name)) for name in Plan.model_fields if name != "additional_info"}
    return Plan(**texts, additional_info=_additional_info(answer.get("additional_info"))), actions.pop()


def read_review(reply: str, proposed: Action, route: str) -> tuple[Review, Action]:
    """The review, and the action to carry out."""
    reviews = [_review(answer, proposed, route) for answer in _answers(reply, "verdict")]
    if len({action for _, action in reviews}) > 1:
        raise ReplyError("The reply holds several answers that name different actions.")
    return reviews[-1]


def _review(answer: Answer, proposed: Action, route: str) -> tuple[Review, Action]:
    verdict, reason = _text(answer["verdict"]).strip().lower(), _text(answer.get("reason"))
    if verdict == "accept":
        return Review(verdict="accept", reason=reason, route=route), proposed
    if verdict == "replace":
        action = _action(answer, "final_action_id", "final_action_name")
        return Review(verdict="replace", reason=reason, route=route), action
    raise ReplyError(f"The verdict {verdict[:40]!r} is neither accept nor replace.")


def _action(answer: Answer, id_key: str, name_key: str) -> Action:
    name, number = _text(answer.get(name_key)), answer.get(id_key)
    try:
        action = parse_action(name if len(name) <= 200 else "")
    except ClawbackError:
        raise ReplyError(f"The {name_key} {name[:80]!r} is not an action.") from None
    if number is not None and str(number).strip() not in (str(action.id), f"{action.id}.0"):
        raise ReplyError(f"The {id_key} {str(number)[:20]!r} is not that of {action.text}, which is {action.id}.")
    return action


def _answers(reply: str, key: str) -> list[Answer]:
    """The outermost JSON objects that have `key`, leaving out the model's thinking."""
    text = reply.rpartition("</think>")[2].strip()
    if text.startswith("<think>"):
        raise ReplyError("The reply was cut off while the model was thinking. Raise max_tokens.")
    if not text:
        raise ReplyError("The reply is empty.")
    answers = [answer for answer in _objects(text) if key in answer]
    if not answers:
        raise ReplyError(f"The reply holds no JSON object with {key!r}.")
    return answers


def _objects(text: str) -> Iterator[Answer]:
    decoder = json.JSONDecoder(strict=False, parse_constant=str, parse_float=_finite)
    position = 0
    for count in itertools.count():
        if not (start := _OBJECT_START.search(text, position)):
            return
        if count == _MAX_OBJECTS:
            raise ReplyError(f"The reply holds more than {_MAX_OBJECTS} JSON objects.")
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or "}" not in text[error.pos :]:
                raise ReplyError("The reply was cut off inside its JSON.") from None
            position = max(error.pos, start.end())
        except (ValueError, RecursionError):
            raise ReplyError("The reply's JSON is nested too deeply, or holds an absurd number.") from None
        else:
            yield value


def _finite(number: str) -> float | str:
    return float(number) if math.isfinite(float(number)) else number


def _text(value: JsonValue) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return as_utf8(text)


def _additional_info(value: JsonValue) -> Answer:
    if not isinstance(value, dict):
        return {"text": _text(value)} if value else {}
    texts = {as_utf8(key): as_utf8(json.dumps(item, ensure_ascii=False)) for key, item in value.items()}
    return {
        key: text if text.count("{") + text.count("[") > _MAX_NESTING else json.loads(text)
        for key, text in texts.items()
    }


def as_utf8(text: str) -> str:
    """`text` as the recording will hold it: JSON can carry half a surrogate pair, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
