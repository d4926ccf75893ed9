"""HumanCLAW's filesystem queue, for a model that is served from another machine."""

import contextlib
import json
import os
import re
import shutil
import time
import uuid
from pathlib import Path

from pydantic import JsonValue, ValidationError

from clawback.core.agent.config import ModelConfig
from clawback.core.agent.replies import as_utf8
from clawback.core.agent.transport import MAX_RESPONSE_BYTES, CallError, Reply, Request, Response
from clawback.core.errors import PermanentError
from clawback.core.privacy import REDACTED

_FOLDERS = ("tmp", "pending", "in_progress", "done")
_IMAGE = "image_01.png"
# A worker's error is free text. These are the words in which the usual clients report a key, model or request at fault.
_PERMANENT = re.compile(
    r"\b(AuthenticationError|PermissionDeniedError|NotFoundError|BadRequestError|unauthorized|insufficient_quota"
    r"|(invalid|incorrect).api.key|model.not.found|(code|status|http)\W{1,4}40[0134])\b",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(r"(?i)\bsk-[\w*-]{6,}|(?<=bearer )\S+|(?<=key[=:])\s?\S+|(?<=key provided: )\S+")


class QueueTransport:
    def __init__(self, config: ModelConfig) -> None:
        self._config, self._queue = config, Path(str(config.queue_dir))
        self._abandoned: list[str] = []  # A worker that had already taken one of these may still answer it.

    def send(self, request: Request) -> Reply:
        call_id = f"{time.time_ns()}_{uuid.uuid4().hex[:12]}"
        self._abandoned.append(call_id)
        try:
            self._submit(call_id, request)
            response = self._wait(self._queue / "done" / call_id / "response.json")
            self._abandoned.pop()
        finally:
            self._remove(call_id)
        if response.error:
            error = as_utf8(_CREDENTIAL.sub(REDACTED, str(response.error))[:400])
            if _PERMANENT.search(str(response.error)):
                raise PermanentError(f"The queue's worker reported: {error}. Correct it, then run with --resume.")
            raise CallError(f"The queue's worker reported: {error}")
        return response.reply()

    def close(self) -> None:
        while self._abandoned:
            self._remove(self._abandoned.pop())

    def _submit(self, call_id: str, request: Request) -> None:
        draft = self._queue / "tmp" / call_id
        try:
            for name in _FOLDERS:
                (self._queue / name).mkdir(parents=True, exist_ok=True)
            draft.mkdir()
            (draft / _IMAGE).write_bytes(request.image_png)
            (draft / "request.json").write_text(json.dumps(self._describe(call_id, request), indent=1))
            draft.rename(self._queue / "pending" / call_id)
        except OSError as error:
            raise PermanentError(
                f"Cannot write to the queue at {self._queue}: {error.strerror}. Check queue_dir in the model config."
            ) from None

    def _describe(self, call_id: str, request: Request) -> dict[str, JsonValue]:
        config = self._config
        content: JsonValue = [
            {"type": "text", "text": request.prompt},
            {"type": "image_url", "image_url": {"stored_image_file": _IMAGE, "media_type": "image/png"}},
        ]
        return {
            "schema": "humanclaw_vlm_queue_request_v1",
            "call_id": call_id,
            "model": config.model,
            "messages": [{"role": "user", "content": content}],
            "images": [{"image_file": _IMAGE, "media_type": "image/png", "bytes": len(request.image_png)}],
            "max_tokens": config.max_tokens,
            "temperature": config.temperature,
            "reasoning_budget_tokens": config.reasoning_budget_tokens,
            "response_format": config.response_format,
            "stage": "planner_skill" if request.stage == "planner" else "verifier",
            "episode_step": request.step,
            "created_time": time.time(),
            "pid": os.getpid(),
        }

    def _wait(self, path: Path) -> Response:
        deadline = time.monotonic() + self._config.timeout_s
        while (response := _read_response(path)) is None:
            if (left_s := deadline - time.monotonic()) <= 0:
                raise CallError(f"No queue worker answered within timeout_s, {self._config.timeout_s:g} s.")
            time.sleep(min(self._config.poll_interval_s, left_s))
        return response

    def _remove(self, call_id: str) -> None:
        """A pending request is withdrawn by one rename, so that no worker takes half of it."""
        with contextlib.suppress(OSError):
            (self._queue / "pending" / call_id).rename(self._queue / "tmp" / call_id)
        for name in _FOLDERS:
            shutil.rmtree(self._queue / name / call_id, ignore_errors=True)


def _read_response(path: Path) -> Response | None:
    """None while the file is absent or half written."""
    try:
        if path.stat().st_size > MAX_RESPONSE_BYTES:
            raise CallError(f"The worker's response is larger than the limit of {MAX_RESPONSE_BYTES >> 20} MiB.")
        return Response.model_validate(json.loads(path.read_bytes()))
    except (ValidationError, RecursionError):
        raise CallError("The worker's response.json has no usable content, choices or error.") from None
    except (OSError, ValueError):
        return None
