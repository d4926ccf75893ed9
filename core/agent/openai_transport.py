"""OpenAI-compatible servers and Azure, through the `openai` package."""

import base64
import contextlib
import dataclasses
import email.utils
import json
import os
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

import openai
from pydantic import JsonValue

from clawback.core.agent.config import ModelConfig, describe_variable
from clawback.core.agent.replies import as_utf8
from clawback.core.agent.transport import (
    MAX_RESPONSE_BYTES,
    CallError,
    RefusedError,
    Reply,
    Request,
    Response,
    UnreachableError,
)
from clawback.core.errors import ClawbackError, PermanentError
from clawback.core.privacy import without

MAX_RETRY_AFTER_S = 3600
_NO_KEY = "EMPTY"  # The package insists on a key, and this is what local servers document.
_PASSING_STATUSES = (408, 409, 425, 429)


class OpenAITransport:
    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._key_variable, key = _find_key(config)
        self._has_key = bool(key)
        self._secrets = [key, *config.secrets()]
        self._client = _client(config, key or _NO_KEY)

    def send(self, request: Request) -> Reply:
        image = "data:image/png;base64," + base64.b64encode(request.image_png).decode()
        try:
            raw = self._client.chat.completions.with_raw_response.create(
                model=str(self._config.model),
                messages=[
                    {
                        "role": "user",
                        "content": [
                            {"type": "text", "text": request.prompt},
                            {"type": "image_url", "image_url": {"url": image}},
                        ],
                    }
                ],
                extra_body=_options(self._config),
            )
        except openai.APIStatusError as error:
            raise self._explain(error) from None
        except openai.APITimeoutError:
            raise CallError(f"The model did not answer within timeout_s, {self._config.timeout_s:g} s.") from None
        except openai.APIConnectionError as error:
            cause = self._quote(error.__cause__ or error)
            raise UnreachableError(f"The model's server cannot be reached: {cause}.") from None
        return self._read(raw.content)

    def close(self) -> None:
        self._client.close()

    def _read(self, body: bytes) -> Reply:
        if len(body) > MAX_RESPONSE_BYTES:
            raise CallError(f"The response is larger than the limit of {MAX_RESPONSE_BYTES >> 20} MiB.")
        try:
            response = Response.model_validate(json.loads(body))
        except (ValueError, RecursionError):
            raise CallError("The server's response is not a chat completion. Check base_url.") from None
        if response.error:
            raise CallError(f"The server reported an error: {self._quote(response.error)}")
        reply = response.reply()
        return dataclasses.replace(reply, text=without(self._secrets, reply.text))

    def _explain(self, error: openai.APIStatusError) -> ClawbackError:
        status = error.status_code
        if status in (401, 403):  # The body is left out, because providers quote part of the key in it.
            return PermanentError(
                f"The server refused access to {self._config.model} (HTTP {status}). {self._key_help}"
            )
        body = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        message = f"The server answered HTTP {status}: {self._quote(body)}"
        if error.code in ("content_filter", "content_policy_violation"):
            return RefusedError(f"{message}. Its content filter refused this step; see the provider's settings.")
        if "insufficient_quota" in (error.code, error.type):
            return PermanentError(f"{message}. Add credit, then run again with --resume.")
        if status < 500 and status not in _PASSING_STATUSES:
            return PermanentError(f"{message}. Check the model's name, address and options in the model config.")
        wait_s = _retry_after_s(error.response.headers)
        if wait_s > MAX_RETRY_AFTER_S:
            return PermanentError(f"{message}. It asks for a wait of {wait_s:.0f} s; run again with --resume then.")
        return CallError(message, wait_s)

    @property
    def _key_help(self) -> str:
        if not self._key_variable:
            return "No key was sent: name the environment variable that holds it as api_key_env in the model config."
        variable = describe_variable(self._key_variable)
        return f"Check the key in {variable}." if self._has_key else f"No key was sent: set {variable}."

    def _quote(self, value: object) -> str:
        return as_utf8(" ".join(without(self._secrets, str(value)).split())[:400].rstrip("."))


def _find_key(config: ModelConfig) -> tuple[str | None, str]:
    """A provider's usual variable is read only for that provider, so that its key goes to no other server."""
    usual = None
    if config.backend == "azure_openai":
        usual = "AZURE_OPENAI_API_KEY"
    elif not config.base_url or urlsplit(config.base_url).hostname == "api.openai.com":
        usual = "OPENAI_API_KEY"
    variable = config.api_key_env or usual
    key = os.environ.get(variable or "", "").strip()
    if variable and usual and not key:
        raise ClawbackError(f"There is no API key. Set {describe_variable(variable)}.")
    if variable and not (key.isascii() and key.isprintable()):
        raise ClawbackError(f"The key in {describe_variable(variable)} holds characters that no key has. Set it again.")
    return variable, key


def _client(config: ModelConfig, key: str) -> openai.OpenAI:
    if config.backend == "azure_openai":
        return openai.AzureOpenAI(
            azure_endpoint=str(config.azure_endpoint),
            api_version=config.api_version,
            api_key=key,
            timeout=config.timeout_s,
            max_retries=0,
        )
    return openai.OpenAI(base_url=config.base_url or None, api_key=key, timeout=config.timeout_s, max_retries=0)


def _options(config: ModelConfig) -> dict[str, JsonValue]:
    style = config.response_format
    options: dict[str, JsonValue] = {
        config.max_tokens_parameter: config.max_tokens,
        "temperature": config.temperature if config.send_temperature else None,
        "response_format": ({"type": style} if isinstance(style, str) else style) if style else None,
        "reasoning_effort": config.reasoning_effort or None,
    }
    return {name: value for name, value in options.items() if value is not None} | (config.extra_body or {})


def _retry_after_s(headers: Mapping[str, str]) -> float:
    """From Azure's `retry-after-ms`, or `Retry-After` in seconds or as a date; 0 if there is none."""
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        return max(0.0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
