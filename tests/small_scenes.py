"""Scene datasets made of boxes, whose answers are known."""

import json

import numpy as np
import trimesh

from clawback.core.scene.dataset import load_scene


def box(low, high):
    return trimesh.creation.box(bounds=np.array([low, high], float))


FLOOR = box((-20, -0.2, -20), (20, 0, 20))


def write_scene(folder, stage=(FLOOR,), objects=(), margin=0.02, origin="asset_local"):
    """Each object is (name, meshes, placement keys, config keys). Returns the dataset config."""
    for part in ("stages", "objects/all", "scenes"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    trimesh.Scene([trimesh.util.concatenate(stage)]).export(folder / "stages/room.glb")
    _json(
        folder / "stages/room.stage_config.json", render_asset="room.glb", margin=margin, up=[0, 1, 0], front=[0, 0, -1]
    )
    for name, meshes, _, config in objects:
        trimesh.Scene(list(meshes)).export(folder / f"objects/all/{name}.glb")
        defaults = {"render_asset": f"{name}.glb", "up": [0, 1, 0], "front": [0, 0, -1], "friction_coefficient": 1.0}
        _json(folder / f"objects/all/{name}.object_config.json", **defaults | config)
    _json(
        folder / "scenes/room.scene_instance.json",
        stage_instance={"template_name": "stages/room"},
        translation_origin=origin,
        object_instances=[{"template_name": name, "motion_type": "STATIC", **keys} for name, _, keys, _ in objects],
    )
    sections = {"stages": "stages", "objects": "objects/*", "scene_instances": "scenes"}
    config = folder / "small.scene_dataset_config.json"
    _json(config, **{key: {"paths": {".json": [path]}} for key, path in sections.items()})
    return config


def small_scene(folder, **keys):
    return load_scene(write_scene(folder, **keys), "room")


def _json(path, **keys):
    path.write_text(json.dumps(keys))
