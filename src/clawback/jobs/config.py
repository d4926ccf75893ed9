"""`config`: profiles, each of which fixes every setting of a run."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from clawback import resources
from clawback.core.agent.prompts import load_prompts
from clawback.core.choices import Engine
from clawback.core.errors import UsageError
from clawback.core.files import read_model, suggest, write_atomically
from clawback.core.record import Record
from clawback.core.scene.assets import DEFAULT_BODY
from clawback.core.settings import MAX_STEPS, ImageSide, PhysicsSettings, Settings
from clawback.replay.score.rules import Rules

DEFAULT_PROFILE = "default"
PAPER_PROFILE = "paper_fullval_v1"

_PROFILES = Path(resources.__file__).parent / "profiles"
_DEFAULTS = Settings.model_validate({})


class Profile(Record):
    name: str
    engine: Engine = _DEFAULTS.engine
    body: str = DEFAULT_BODY
    body_sha256: str | None = None  # Of the URDF.
    motion: Literal["procedural", "learned"] = "procedural"
    weights_digest: str | None = None  # Of the weights manifest's hashes and solver steps.
    max_steps: int = Field(_DEFAULTS.max_steps, ge=0, le=MAX_STEPS)
    ego_size: tuple[ImageSide, ImageSide] = _DEFAULTS.ego_size
    exo_size: tuple[ImageSide, ImageSide] = _DEFAULTS.exo_size
    physics: PhysicsSettings = _DEFAULTS.physics
    metrics: Rules = Rules()


def config(profile: str | Path = DEFAULT_PROFILE) -> Profile:
    """A built-in profile by name, or one from a JSON file, with every setting filled in."""
    built_in = {path.stem: path for path in sorted(_PROFILES.glob("*.json"))}
    if str(profile) in built_in:
        return read_model(Profile, built_in[str(profile)])
    if not Path(profile).is_file():
        raise UsageError(f"{str(profile)!r} is neither a profile nor a file. {suggest(str(profile), built_in)}")
    loaded = read_model(Profile, Path(profile))
    if loaded.name in built_in and loaded != config(loaded.name):
        raise UsageError(f"{profile} differs from the profile {loaded.name!r} but has its name. Give it another name.")
    if loaded.physics.fps != _DEFAULTS.physics.fps or not loaded.physics.contact_queries:
        raise UsageError(f"{profile}: a run needs physics.fps 30 and physics.contact_queries true. Change them back.")
    return loaded


def write_prompts(folder: str | Path) -> list[Path]:
    """Copy the built-in prompt templates, to be edited for `--prompts`. No file is replaced."""
    texts = {Path(folder, f"{name}.txt"): text for name, text in load_prompts().templates.items()}
    if taken := [path for path in texts if path.exists()]:
        raise UsageError(f"{taken[0]} already exists. Name a new folder.")
    for path, text in texts.items():
        write_atomically(path, text + "\n")
    return list(texts)
