"""One scene written out as a dataset of its own, for Habitat to load.

Given the user's dataset, Habitat would read every config in it, match template names by substring, and crash on a
byte-order mark or a bracket in a path. The copy holds the same values under plain names, and only the pinned files.
"""

import json
from pathlib import Path

from pydantic import JsonValue, RootModel

from clawback.core.files import absolute, read_model
from clawback.core.scene.dataset import Instance, Scene

# The first four name files that physics does not need. Without COM, an object's position is the centre of its box.
_LEFT_OUT = ("semantic_asset", "semantic_descriptor_filename", "house_filename", "nav_asset", "COM")
_Json = dict[str, JsonValue]


def handle(index: int) -> str:
    """What Habitat calls `scene.instances[index]` in the copy."""
    return f"{_name(index)}_:0000"


def write_dataset(scene: Scene, folder: Path) -> tuple[Path, Path]:
    """The dataset config and the scene file."""
    dataset, layout = _read(scene.dataset_config), _read(scene.instance_file)
    configs = {Path(name).name: scene.dataset_config.parent / name for name in scene.pins}
    objects = layout.get("object_instances")
    placements = [
        _mapping(each) for each in (layout["stage_instance"], *(objects if isinstance(objects, list) else ()))
    ]
    for index, (instance, placement) in enumerate(zip(scene.instances, placements, strict=True)):
        suffix = ".object_config.json" if index else ".stage_config.json"
        config = _read(configs[Path(str(placement["template_name"])).name.removesuffix(suffix) + suffix])
        _write(folder / f"{_name(index)}{suffix}", _relocated(config, instance))
        placement["template_name"] = _name(index)
    sections: _Json = {
        section: {
            "default_attributes": _for_physics(_mapping(dataset.get(section)).get("default_attributes")),
            "paths": {".json": ["."]},
        }
        for section in ("stages", "objects")
    }
    placed: _Json = {"stage_instance": placements[0], "object_instances": [*placements[1:]], "default_lighting": ""}
    placed |= {key: value for key, value in layout.items() if key == "translation_origin"}
    return _write(folder / "copy.scene_dataset_config.json", sections), _write(
        folder / "copy.scene_instance.json", placed
    )


def _name(index: int) -> str:
    return f"instance{index:06d}"


def _relocated(config: _Json, instance: Instance) -> _Json:
    meshes = {"render_asset": instance.render_asset, "collision_asset": instance.collision_asset}
    return _for_physics(config) | {key: str(absolute(meshes[key])) for key in meshes if config.get(key)}


def _for_physics(config: JsonValue) -> _Json:
    return {key: value for key, value in _mapping(config).items() if key not in _LEFT_OUT}


def _mapping(value: JsonValue) -> _Json:
    return value if isinstance(value, dict) else {}


def _read(path: Path) -> _Json:
    return read_model(RootModel[_Json], path).root


def _write(path: Path, contents: _Json) -> Path:
    path.write_bytes(json.dumps(contents, ensure_ascii=False).encode(errors="surrogateescape"))
    return path
