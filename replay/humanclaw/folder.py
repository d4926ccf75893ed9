"""The files of a HumanCLAW rollout folder."""

import re
from pathlib import Path

from clawback.core.files import digest, sha256_file
from clawback.core.store import METRICS_FILE

MANIFEST = "replay_manifest.json"
BEFORE = "trajectory_before.npz"
AFTER = "trajectory_after.npz"
_STEP_FILE = re.compile(r"step(\d+)_(percept_mid_low|verifier)\.json")


def planner_file(step: int) -> str:
    return f"step{step:03d}_percept_mid_low.json"


def verifier_file(step: int) -> str:
    return f"step{step:03d}_verifier.json"


def is_rollout_file(name: str) -> bool:
    """Whether an import reads it."""
    return name in (MANIFEST, BEFORE, AFTER, METRICS_FILE) or bool(_STEP_FILE.fullmatch(name))


def rollout_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if is_rollout_file(path.name))


def holds_rollout(folder: Path) -> bool:
    """A `metrics.json` alone may be ours."""
    return folder.is_dir() and any(path.name != METRICS_FILE for path in rollout_files(folder))


def source_digest(folder: Path) -> str:
    return digest({path.name: sha256_file(path) for path in rollout_files(folder)})
