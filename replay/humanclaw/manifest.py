"""`replay_manifest.json`: the episode, its settings and the hashes of its files."""

import json
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field, JsonValue

from clawback.core.arrays import Vector
from clawback.core.choices import Engine
from clawback.core.errors import ClawbackError
from clawback.core.files import sha256_file, validate
from clawback.core.header import AgentInfo, AssetPins
from clawback.core.record import Foreign
from clawback.core.scene.body import SHIFT_PIN, URDF_PIN
from clawback.core.scene.dataset import CONFIG_PIN, INSTANCE_PIN
from clawback.core.scene.episodes import Episode, scene_label
from clawback.core.settings import Settings

# HumanCLAW uses these whatever its manifest lists.
_FORCED_GAINS = {"left_shoulder": 0.03, "right_shoulder": 0.03, "left_wrist": 0.1, "right_wrist": 0.1}


class _Pinned(Foreign):
    sha256: str
    path: str = ""


class _Episode(Foreign):
    episode_id: str
    scene_id: str
    object_category: str
    init_offset: Vector
    init_yaw: float
    max_steps: int
    rollout_index: int = Field(default=0, ge=0)


class _Physics(Foreign):
    backend: Literal["hp"]
    fps: float
    root_gravity_scale: float
    root_gravity_mode: Literal["midpoint"]
    inherit_downward_root_y_velocity: bool
    pjsc_lambda: float
    pjsc_lambda_by_link: dict[str, float]
    pjsc_substeps: int
    root_linear_xz_command_substeps: tuple[int, ...]
    friction: float


class _Rendering(Foreign):
    ego_resolution: tuple[int, int] = (448, 448)
    third_person_resolution: tuple[int, int] = (512, 512)


class _Execution(Foreign):
    compute_metrics: bool = False


class _Exported(Foreign):
    """What `clawback export` adds, so that its scores are never taken for Habitat's."""

    engine: Engine = "habitat"
    profile: str | None = None
    agent: AgentInfo | None = None


class Manifest(Foreign):
    version: Literal["humanclaw_replay_v1"] = Field(alias="schema")
    profile: str
    episode: _Episode
    physics: _Physics
    rendering: _Rendering = _Rendering.model_construct()
    execution: _Execution = _Execution.model_construct()
    assets: dict[str, _Pinned | None]
    files: dict[str, _Pinned]
    clawback: _Exported = _Exported.model_construct()

    def check_file(self, path: Path) -> None:
        pinned = self.files.get(path.name)
        if pinned is None or sha256_file(path) != pinned.sha256:
            raise ClawbackError(
                f"{path} does not have the SHA-256 that its manifest lists: it was changed or cut short. Restore the "
                "original; to render edited poses on purpose, use `clawback render --trajectory-path`."
            )

    def to_episode(self, origin: Path) -> Episode:
        facts = self.episode.model_dump(include={"episode_id", "object_category", "init_offset", "init_yaw"})
        return validate(Episode, {**facts, "scene_id": scene_label(self.episode.scene_id)}, origin)

    def to_settings(self, origin: Path) -> Settings:
        physics = self.physics
        forced = {} if "clawback" in self.model_fields_set else _FORCED_GAINS
        settings = {
            "profile": self.clawback.profile or self.profile,
            "engine": self.clawback.engine,
            "motion": "imported",
            "max_steps": self.episode.max_steps,
            "ego_size": self.rendering.ego_resolution[::-1],
            "exo_size": self.rendering.third_person_resolution[::-1],
            "physics": {
                "fps": physics.fps,
                "substeps": physics.pjsc_substeps,
                "root_gravity_scale": physics.root_gravity_scale,
                "inherit_downward_velocity": physics.inherit_downward_root_y_velocity,
                "horizontal_command_substeps": physics.root_linear_xz_command_substeps,
                "motor_gain": physics.pjsc_lambda,
                "motor_gain_by_link": physics.pjsc_lambda_by_link | forced,
                "link_friction": physics.friction,
                "contact_queries": self.execution.compute_metrics,
            },
        }
        return validate(Settings, settings, origin)

    def to_pins(self) -> AssetPins:
        """With the paths of the machine that recorded it as hints."""
        known = {name: asset for name, asset in self.assets.items() if asset}
        return AssetPins(
            scene={name: known[name].sha256 for name in (CONFIG_PIN, INSTANCE_PIN) if name in known},
            body={name: known[name].sha256 for name in (URDF_PIN, SHIFT_PIN) if name in known},
            scene_hints=(known[CONFIG_PIN].path,) if CONFIG_PIN in known else (),
            body_hints=(known[URDF_PIN].path,) if URDF_PIN in known else (),
        )


def without_folders(manifest: JsonValue) -> bytes:
    """The manifest with each path cut to its file name, since folders name users."""

    def cut(value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {key: cut(item) for key, item in value.items()}
        return PurePosixPath(value).name if isinstance(value, str) and "/" in value else value

    return json.dumps(cut(manifest), indent=2).encode()
