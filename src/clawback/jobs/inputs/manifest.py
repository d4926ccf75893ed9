"""HumanCLAW's JSONL list of rollouts."""

import difflib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from clawback.core.errors import ClawbackError
from clawback.core.files import parse_json, read_bytes, validate
from clawback.core.record import Foreign

MAX_MANIFEST_BYTES = 32 << 20


class _Row(Foreign, extra="allow", str_strip_whitespace=True):
    episode_key: str
    rollout_dir: str
    trajectory_path: str | None = None


@dataclass(frozen=True)
class Listed:
    origin: str  # The file and line, for messages.
    key: Path  # Relative, and never outside the folder that it is joined to.
    rollout: Path
    trajectory: Path | None


def read_rows(path: Path) -> Iterator[Listed]:
    data = read_bytes(path, MAX_MANIFEST_BYTES)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise ClawbackError(f"{path} is not Unicode text: {error}. Save it as UTF-8.") from None
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip():
            origin = f"{path}, line {number}"
            row = validate(_Row, parse_json(line, origin), origin)
            for key in row.model_extra or ():
                if not row.trajectory_path and difflib.get_close_matches(key.lower(), ["trajectory_path"], cutoff=0.8):
                    raise ClawbackError(f"{origin}: unknown key {key!r}. Did you mean 'trajectory_path'?")
            trajectory = _locate(row.trajectory_path, path, origin) if row.trajectory_path else None
            yield Listed(origin, _key(row.episode_key, origin), _locate(row.rollout_dir, path, origin), trajectory)


def _key(text: str, origin: str) -> Path:
    key = Path(text.replace("\\", "/"))
    if key.is_absolute() or not key.parts or ".." in key.parts or re.search("[\x00-\x1f\ud800-\udfff]", text):
        raise ClawbackError(f"{origin}: episode_key is {text[:80]!r}. Give a name for a folder inside the output.")
    return key


def _locate(text: str, manifest: Path, origin: str) -> Path:
    """A relative path may start from the manifest or from the working folder, as long as that is not ambiguous."""
    written = text.replace("\\", "/")
    written = f"{Path.home()}{written[1:]}" if written.startswith("~/") else written
    places = [place for place in (manifest.parent / written, Path(written)) if text and os.path.exists(place)]  # noqa: PTH110
    if not places:
        raise ClawbackError(f"{origin}: {text[:300]!r} does not exist. Correct the path.")
    if not places[0].samefile(places[-1]):
        raise ClawbackError(f"{origin}: {text!r} is both beside the manifest and in this folder. Give the full path.")
    return places[0]
