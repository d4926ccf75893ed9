"""A recording as the files of a HumanCLAW rollout folder.

An import gives back the arrays and scores that it was made from. Any other recording is converted.
"""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from clawback.core.arrays import Array
from clawback.core.files import npz_bytes, parse_json, read_npz
from clawback.core.header import Header
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import SHIFT_PIN, URDF_PIN
from clawback.core.scene.dataset import CONFIG_PIN, INSTANCE_PIN
from clawback.core.store import METRICS_FILE, Recording
from clawback.replay.humanclaw.export_arrays import trajectory_arrays
from clawback.replay.humanclaw.export_steps import json_file, step_files
from clawback.replay.humanclaw.folder import AFTER, BEFORE, MANIFEST
from clawback.replay.score import score_recording
from clawback.replay.score.result import FLAGS

# HumanCLAW takes whatever a manifest leaves out from the profile that it names, and knows no other than this.
_ITS_PROFILE = "paper_fullval_v1"
_ARCHIVE_LABELS = {
    BEFORE: {"schema": "humanclaw_trajectory_before_v2", "state_source": "generated_motion_before_half_physics"},
    AFTER: {"schema": "humanclaw_trajectory_after_v1", "state_source": "actual_half_physics_simulator_state"},
}


def exported_files(recording: Recording, assets: Assets | None) -> dict[str, bytes]:
    """Contents by file name. Written in this order, a folder cannot be imported until it is whole.

    HumanCLAW finds the scene and the body only by the manifest's paths, which are those of `assets`.
    """
    header, places = recording.header, assets.scene.files | assets.body.files if assets else {}
    episode = _episode(header, places)
    archives = {
        name: npz_bytes(
            {**arrays, "meta_json": np.array(json.dumps({**_ARCHIVE_LABELS[name], "episode": episode}))},
            compressed=True,
        )
        for name, arrays in _arrays(recording).items()
    }
    manifest = _kept_manifest(recording) or _own_manifest(header)
    listed = manifest.get("assets")
    manifest |= {
        "episode": episode,
        "assets": {**(listed if isinstance(listed, dict) else {}), **_pinned_assets(header, places)},
        "files": {
            name: {"size_bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
            for name, data in archives.items()
        },
        "clawback": {
            "engine": header.settings.engine,
            "profile": header.settings.profile,
            "agent": header.agent.model_dump(mode="json"),
            "content_digest": recording.content_digest,
        },
    }
    metrics = recording.source_file(METRICS_FILE) if header.origin == "import" else _own_metrics(recording)
    return {
        MANIFEST: json_file(manifest),
        **step_files(recording),
        **({METRICS_FILE: metrics} if metrics else {}),
        **archives,
    }


def _arrays(recording: Recording) -> dict[str, dict[str, Array]]:
    kept = {name: data for name in (BEFORE, AFTER) if (data := recording.source_file(name))}
    return {name: read_npz(io.BytesIO(data), name) for name, data in kept.items()} or trajectory_arrays(recording)


def _own_metrics(recording: Recording) -> bytes | None:
    """HumanCLAW's summary would count an unfinished episode, or a flag without its evidence, as a failure."""
    if recording.status != "complete":
        return None
    score = score_recording(recording, "humanclaw")
    if any(getattr(score.success, flag) is None for flag in FLAGS):
        return None
    return (score.to_json(indent=2) + "\n").encode()


def _pinned_assets(header: Header, places: Mapping[str, Path]) -> dict[str, JsonValue]:
    pins = header.assets.scene | header.assets.body
    pinned: dict[str, JsonValue] = {}
    for name in (CONFIG_PIN, INSTANCE_PIN, URDF_PIN, SHIFT_PIN):
        if path := places.get(name):
            pinned[name] = {"path": str(path), "size_bytes": path.stat().st_size, "sha256": pins.get(name, "")}
        elif name in pins:
            pinned[name] = {"path": "", "sha256": pins[name]}
    return pinned


def _episode(header: Header, places: Mapping[str, Path]) -> dict[str, JsonValue]:
    episode = header.episode
    return {
        "episode_id": episode.episode_id,
        "scene_id": str(places.get(INSTANCE_PIN, f"{episode.scene_id}.scene_instance.json")),
        "scene_label": episode.scene_id,
        "scene_dataset_config": str(places.get(CONFIG_PIN, "")),
        "object_category": episode.object_category,
        "init_offset": [*episode.init_offset],
        "init_yaw": episode.init_yaw,
        "max_steps": header.settings.max_steps,
        "rollout_index": header.rollout_index,
    }


def _kept_manifest(recording: Recording) -> dict[str, JsonValue] | None:
    kept = parse_json(recording.source_file(MANIFEST) or b"null", MANIFEST)
    return kept if isinstance(kept, dict) else None


def _own_manifest(header: Header) -> dict[str, JsonValue]:
    settings, physics = header.settings, header.settings.physics
    return {
        "schema": "humanclaw_replay_v1",
        "profile": _ITS_PROFILE,
        "physics": {
            "backend": "hp",
            "fps": physics.fps,
            "root_gravity_scale": physics.root_gravity_scale,
            "root_gravity_mode": "midpoint",
            "inherit_downward_root_y_velocity": physics.inherit_downward_velocity,
            "pjsc_lambda": physics.motor_gain,
            "pjsc_lambda_by_link": {**physics.motor_gain_by_link},
            "pjsc_substeps": physics.substeps,
            "root_linear_xz_command_substeps": [*physics.horizontal_command_substeps],
            "friction": physics.link_friction,
        },
        "rendering": {
            "ego_resolution": [*settings.ego_size[::-1]],
            "third_person_resolution": [*settings.exo_size[::-1]],
        },
        "execution": {
            "video_enabled": False,
            "compute_metrics": physics.contact_queries,
            "pre_motion_metric_reset": physics.contact_queries,
        },
        "initial_state": {"stored_in": BEFORE, "dynamic_object_count": len(header.world.dynamic)},
    }
