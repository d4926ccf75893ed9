"""The files of a HumanCLAW rollout folder."""

import re
from pathlib import Path

from clawback.core.files import digest, sha256_file
from clawback.core.store import METRICS_FILE

MANIFEST = "replay_manifest.json"
BEFORE = "trajectory_before.npz"
AFTER = "trajectory_after.npz"
METRICS = METRICS_FILE
STEP_FILE = re.compile(r"step(\d+)_(percept_mid_low|verifier)\.json")


def planner_file(step: int) -> str:
    return f"step{step:03d}_percept_mid_low.json"


def verifier_file(step: int) -> str:
    return f"step{step:03d}_verifier.json"


def rollout_files(folder: Path) -> list[Path]:
    """Those that an import reads."""
    names = (MANIFEST, BEFORE, AFTER, METRICS)
    return sorted(path for path in folder.iterdir() if path.name in names or STEP_FILE.fullmatch(path.name))


def source_digest(folder: Path) -> str:
    return digest({path.name: sha256_file(path) for path in rollout_files(folder)})
