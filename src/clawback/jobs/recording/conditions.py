"""The conditions of a run: a profile, and the options that depart from it, resolved to settings and assets."""

import dataclasses
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clawback.core.agent.prompts import load_prompts
from clawback.core.choices import Engine
from clawback.core.errors import MissingError, UsageError
from clawback.core.files import digest, sha256_file, validate
from clawback.core.header import AgentInfo
from clawback.core.physics.habitat import require_habitat
from clawback.core.scene.assets import CHECKOUT_BODIES, AssetOptions, Assets
from clawback.core.scene.body import URDF_PIN, Body, load_body
from clawback.core.scene.dataset import load_scene
from clawback.core.settings import MAX_STEPS, Settings
from clawback.jobs.config import Profile
from clawback.jobs.recording.players import MotionChoice

ASSETS_FOLDER = "assets"


@dataclass(frozen=True)
class Places:
    dataset_config: Path
    episodes_dir: Path
    urdf: Path

    def load(self, scene_id: str) -> Assets:
        return Assets(load_scene(self.dataset_config, scene_id), load_body(self.urdf))


def require_profile(profile: Profile, engine: Engine | None, has_motion: bool, assets: AssetOptions) -> None:
    """Name at once all that the profile needs and is absent, unless an option has named a substitute."""
    lacking = []
    if (engine or profile.engine) == "habitat":
        try:
            require_habitat()
        except MissingError as error:
            if engine:
                raise
            lacking.append(f"The engine. {error} Or name a substitute: --engine mujoco.")
    if profile.body in CHECKOUT_BODIES and not (assets.agent_asset or assets.humanclaw):
        lacking.append("The body. Give --humanclaw CHECKOUT, or name a substitute: --agent-asset default.")
    if profile.motion == "learned" and not has_motion:
        lacking.append("The motion weights. Give --weights-root DIR, or name a substitute: --motion procedural.")
    if lacking:
        raise MissingError(
            f"The profile {profile.name} needs what is not here, and its scores would not compare without it:"
            + "".join(f"\n- {item}" for item in lacking)
        )


def resolve_settings(
    profile: Profile, engine: Engine | None, motion: MotionChoice, max_steps: int | None, seed: int
) -> Settings:
    if seed < 0 or not 0 <= (max_steps or 0) <= MAX_STEPS:
        raise UsageError(f"--seed must be 0 or more, and --max-steps from 0 to {MAX_STEPS}.")
    settings = profile.model_dump(include={"ego_size", "exo_size", "physics"}) | {
        "profile": profile.name,
        "engine": engine or profile.engine,
        "motion": motion.name,
        "motion_sha256": motion.sha256,
        "seed": seed,
        "max_steps": profile.max_steps if max_steps is None else max_steps,
    }
    return validate(Settings, settings, "The run's options")


def departures(
    profile: Profile, settings: Settings, body: Body, motion: MotionChoice, agent: AgentInfo
) -> tuple[str, ...]:
    """A note naming each substitute, for a profile that pins its body or weights."""
    if not (profile.body_sha256 or profile.weights_digest):
        return ()
    other_weights = motion.weights and profile.weights_digest not in (None, motion.weights.manifest.digest)
    changes = {
        f"the engine {settings.engine}": settings.engine != profile.engine,
        f"another body ({body.urdf.name})": profile.body_sha256 not in (None, body.pins[URDF_PIN]),
        f"{motion.name} motion": motion.name != profile.motion,
        "Clawback's prompts": agent.prompts_sha256 == load_prompts().sha256,
        "other motion weights": other_weights,
        f"a limit of {settings.max_steps} steps": settings.max_steps != profile.max_steps,
    }
    named = ", ".join(change for change, holds in changes.items() if holds)
    return (f"Departs from {profile.name}, so its scores do not compare: {named}.",) if named else ()


def find_places(profile: Profile, options: AssetOptions, output: Path) -> Places:
    """What no option names is generated under `output`, where the recordings' hints will find it."""
    from clawback.core.scene.generated import write_body, write_home

    urdf = dataclasses.replace(options, agent_asset=options.agent_asset or profile.body).urdf()
    dataset, episodes = options.dataset(), options.episodes()
    if not (dataset or episodes):
        home = write_home(_folder_for(write_home, output / ASSETS_FOLDER / "home"))
        dataset, episodes = home.dataset_config, home.episodes_dir
    if not dataset:
        raise MissingError(
            "There are episodes but no scenes. Run `clawback prepare-hssd`, or give --scene-dataset-config FILE."
        )
    if not episodes:
        raise MissingError("There are scenes but no episodes. Give --episodes-dir DIR, or --humanclaw CHECKOUT.")
    urdf = urdf or write_body(_folder_for(write_body, output / ASSETS_FOLDER / "body"))
    return Places(dataset.absolute(), episodes.absolute(), urdf.absolute())


def _folder_for(write: Callable[[Path], object], folder: Path) -> Path:
    """`folder`, unless writing there would change files that an earlier release made and its recordings pin."""
    if not folder.exists():
        return folder
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        files = {
            str(path.relative_to(scratch)): sha256_file(path) for path in Path(scratch).rglob("*.*") if path.is_file()
        }
    if all(sha256_file(folder / name) == sha256 for name, sha256 in files.items() if (folder / name).exists()):
        return folder
    return folder.with_name(f"{folder.name}-{digest(files)[:8]}")
