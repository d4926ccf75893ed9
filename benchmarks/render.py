"""Rendering the house rollout, and a generated home of 1,000 distinct meshes and 5 million triangles."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import FIXTURE_FLAGS, HOUSE, Row, baseline, clawback, cold_and_warm
from benchmarks.scenes import scene_flags
from clawback.core.scene.generated import GeneratedHome, write_home
from clawback.core.scene.generated.glb import encode_glb
from clawback.core.scene.mesh import Mesh
from clawback.core.scene.mesh_files import load_meshes

MESHES, TRIANGLES_EACH = 1000, 5000


def measure(scratch: Path) -> Iterator[Row]:
    house = ("render", HOUSE, "-o", scratch / "house", "--force", *FIXTURE_FLAGS)
    timings = cold_and_warm(lambda cache: clawback(*house, cache=cache), repeats=3)
    yield Row("render ego and exo", **timings, baseline=baseline("render", 145))

    home = write_heavy_home(scratch / "home")
    clawback("run", *scene_flags(home), "--agent", "benchmarks.scaling:Wanderer", "--output", scratch / "run")
    timings = cold_and_warm(lambda cache: clawback("render", scratch / "run", "--force", cache=cache), repeats=1)
    yield Row("render 1,000 distinct meshes, 5M triangles", **timings, remark="A random walk of 100 steps")


def write_heavy_home(folder: Path) -> GeneratedHome:
    """A generated home in which every object is given a mesh of its own, finely divided and made uneven."""
    home = write_home(folder, seed=104, rooms=31, clutter=10.0)
    scene_file = folder / "scenes" / f"{home.scene_id}.scene_instance.json"
    scene, random = json.loads(scene_file.read_text()), np.random.default_rng(0)
    assert len(scene["object_instances"]) >= MESHES
    for number, instance in enumerate(scene["object_instances"]):
        name = instance["template_name"]
        config = json.loads((folder / f"objects/{name}.object_config.json").read_text())
        parts = load_meshes(folder / "objects" / config["render_asset"])
        growth = TRIANGLES_EACH / sum(len(part.faces) for part in parts)
        waves = random.normal(0, 25, (3, 3))
        meshes = [_divided(part, round(len(part.faces) * growth)) for part in parts]
        uneven = [replace(mesh, vertices=mesh.vertices + 0.004 * np.sin(mesh.vertices @ waves)) for mesh in meshes]
        instance["template_name"] = name = f"{name}_{number}"
        (folder / f"objects/{name}.glb").write_bytes(encode_glb(uneven))
        (folder / f"objects/{name}.object_config.json").write_text(json.dumps(config | {"render_asset": f"{name}.glb"}))
    scene_file.write_text(json.dumps(scene))
    return home


def _divided(mesh: Mesh, count: int) -> Mesh:
    """Every face into four while that fits in `count`, and then as many as are needed into three."""
    names = [name for name in ("vertices", "normals", "uv", "colors") if getattr(mesh, name) is not None]
    while len(mesh.faces) < count - 1:
        faces, first = mesh.faces, len(mesh.vertices)
        if 4 * len(faces) <= count:
            edges = np.sort(faces[:, [[0, 1], [1, 2], [2, 0]]], axis=2).reshape(-1, 2)
            parents, middle = np.unique(edges, axis=0, return_inverse=True)
            points, pattern = np.hstack([faces, first + middle.reshape(-1, 3)]), [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]
            kept = faces[:0]
        else:
            parents, kept = np.split(faces, [(count - len(faces)) // 2])
            points, pattern = np.column_stack([parents, first + np.arange(len(parents))]), [0, 1, 3, 1, 2, 3, 2, 0, 3]
        grown = {name: np.vstack([getattr(mesh, name), getattr(mesh, name)[parents].mean(axis=1)]) for name in names}
        mesh = replace(mesh, faces=np.vstack([kept, points[:, pattern].reshape(-1, 3)]), **grown)
    return mesh


if __name__ == "__main__":
    print(*scene_flags(write_heavy_home(Path(sys.argv[1]))))
