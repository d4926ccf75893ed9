"""HumanCLAW's model config files."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, JsonValue

from clawback.core.errors import ClawbackError
from clawback.core.files import parse_json, read_bytes, validate
from clawback.core.privacy import REDACTED
from clawback.core.record import Record

MAX_CONFIG_BYTES = 1 << 20

_COMMENT_KEY = re.compile(r"[_$#/].*|comments?|description|notes?")
_SECRET_KEY = re.compile(r"(?i).*(key|secret|password|authorization|token)")
_SHAPES_ANSWERS = {"max_tokens", "response_format", "reasoning_effort", "reasoning_budget_tokens", "extra_body"}


class ModelConfig(Record):
    """It names the environment variable that holds a key, and never the key."""

    backend: Literal["openai_compatible", "azure_openai", "filesystem_queue"]
    model: str | None = None
    model_env: str | None = None
    max_tokens: int = Field(4096, gt=0)
    temperature: float | None = Field(0.0, ge=0)
    response_format: dict[str, JsonValue] | str | None = None
    timeout_s: float = Field(600.0, gt=0, le=1e6)
    retry_wait_s: float = Field(1.0, ge=0, le=600)  # Before the second attempt; each later wait is twice the last.

    base_url: str | None = None
    api_key_env: str | None = None
    extra_body: dict[str, JsonValue] | None = None
    max_tokens_parameter: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    send_temperature: bool = True
    reasoning_effort: str | None = None

    azure_endpoint: str | None = None
    azure_endpoint_env: str = "AZURE_OPENAI_ENDPOINT"
    api_version: str | None = None
    api_version_env: str = "AZURE_OPENAI_API_VERSION"

    queue_dir: Path | None = None
    poll_interval_s: float = Field(0.2, gt=0, le=3600)
    reasoning_budget_tokens: int | None = None

    def answer_settings(self) -> dict[str, JsonValue]:
        """What shapes the answers, for the recording. Addresses are left out: a server may move during a run."""
        settings = self.model_dump(mode="json", include=_SHAPES_ANSWERS, exclude_none=True)
        settings |= {"backend": self.backend, "temperature": self.temperature if self.send_temperature else None}
        return {key: _without_secrets(value, []) for key, value in settings.items()}

    def secrets(self) -> list[str]:
        """Credentials written into the config itself, which a server might echo."""
        found: list[str] = []
        _without_secrets(self.extra_body, found)
        for url in map(urlsplit, filter(None, (self.base_url, self.azure_endpoint))):
            found += filter(None, (url.password, url.query))
        return found


def _without_secrets(value: JsonValue, found: list[str], key: str = "") -> JsonValue:
    if isinstance(value, dict):
        return {name: _without_secrets(item, found, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, found, key) for item in value]
    if isinstance(value, str) and _SECRET_KEY.fullmatch(key):
        found.append(value)
        return REDACTED
    return value


def load_model_config(path: Path) -> ModelConfig:
    """The config with its model, Azure address and queue folder resolved. A null leaves a key at its default."""
    value = parse_json(read_bytes(path, MAX_CONFIG_BYTES), path)
    if not isinstance(value, dict):
        raise ClawbackError(f'{path} is not a JSON object. It should begin {{"backend": ...')
    given = {key: item for key, item in value.items() if item is not None or key == "temperature"}
    config = validate(ModelConfig, {key: item for key, item in given.items() if not _COMMENT_KEY.fullmatch(key)}, path)
    resolved: dict[str, object] = {"model": _setting(path, config, "model")}
    if config.backend == "filesystem_queue":
        if config.queue_dir is None:
            raise ClawbackError(f"{path}: the filesystem_queue back end needs 'queue_dir'. Add it.")
        resolved["queue_dir"] = path.absolute().parent / config.queue_dir.expanduser()
    elif config.backend == "azure_openai":
        endpoint = _setting(path, config, "azure_endpoint")
        resolved["azure_endpoint"] = _web_address(path, "azure_endpoint", endpoint)
        resolved["api_version"] = _setting(path, config, "api_version")
    elif config.base_url:
        resolved["base_url"] = _web_address(path, "base_url", config.base_url)
    return config.model_copy(update=resolved)


def _setting(path: Path, config: ModelConfig, key: str) -> str:
    """As in HumanCLAW, the model's variable wins over the placeholder in its templates; elsewhere the file wins."""
    variable = getattr(config, f"{key}_env")
    written, set_here = str(getattr(config, key) or "").strip(), os.environ.get(variable or "", "").strip()
    if found := (set_here or written) if key == "model" else (written or set_here):
        return found
    way_out = f"Set {describe_variable(variable)}, or add" if variable else "Add"
    raise ClawbackError(f"{path} gives no {key}. {way_out} the key {key!r}.")


def _web_address(path: Path, key: str, address: str) -> str:
    try:
        url = urlsplit(address.strip())
        if re.fullmatch(r"(\d+\.){3}\d+", url.hostname or ""):
            ipaddress.IPv4Address(url.hostname)
        named = url.scheme in ("http", "https") and url.hostname and url.port != 0
        if named and address.strip().isprintable() and re.fullmatch(r"[!-~]+", url.netloc):
            return address.strip()
    except ValueError:
        pass
    raise ClawbackError(f"{path}: {key} is not a web address. Write it like http://localhost:8000/v1.")


def describe_variable(name: str) -> str:
    """For messages. People paste the key itself where its variable's name belongs, so only a plain name is shown."""
    plain = re.fullmatch(r"[A-Z][A-Z0-9]{0,15}(_[A-Z0-9]{1,15})*", name)
    return f"the environment variable {name}" if plain else "the environment variable that the model config names"
