"""A furnished home and its episodes, written as a Habitat scene dataset."""

import gzip
import io
import json
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from clawback.core.errors import UsageError
from clawback.core.frames import BENCHMARK_SHIFT
from clawback.core.scene.body import pelvis_offset
from clawback.core.scene.episodes import CATEGORIES
from clawback.core.scene.generated.glb import encode_glb
from clawback.core.scene.generated.layout import Kind, Spot, lay_out
from clawback.core.scene.generated.light import OBJECT_LIGHT, baked
from clawback.core.scene.generated.output import write_files
from clawback.core.scene.generated.piece import Piece
from clawback.core.scene.generated.placing import STAGE_MARGIN_M, Furnisher, Placed
from clawback.core.scene.generated.rooms import furnish
from clawback.core.scene.generated.shapes import merged
from clawback.core.scene.generated.stage import build_stage, stairs_reach_m
from clawback.core.scene.mesh import Mesh

MIN_ROOMS, MAX_ROOMS = 6, 400
MAX_CLUTTER = 10.0

_DATASET_CONFIG = "home.scene_dataset_config.json"
_UPRIGHT = {"up": [0, 1, 0], "front": [0, 0, -1]}
# Episodes 1 to 8: each category, then up the stairs, then down them. Episode 0 is the demo.
_TASKS: tuple[tuple[str, Kind], ...] = (
    ("bed", "bedroom"),
    ("couch", "study"),
    ("toilet", "kitchen"),
    ("chair", "bathroom"),
    ("tv", "hall"),
    ("potted_plant", "study"),
    ("bed", "hall"),
    ("toilet", "bedroom"),
)


@dataclass(frozen=True)
class GeneratedHome:
    dataset_config: Path
    episodes_dir: Path
    scene_id: str
    demo_episode_id: str = "0"
    stairs_episode_id: str = "7"


def write_home(folder: Path, seed: int = 0, rooms: int = MIN_ROOMS, clutter: float = 1.0) -> GeneratedHome:
    """Write the same bytes for the same arguments. Homes with other arguments can share the folder.

    `clutter` scales the number of small things in each room. Past six rooms, every further room adds an episode.
    """
    if seed < 0 or not MIN_ROOMS <= rooms <= MAX_ROOMS or not 0 <= clutter <= MAX_CLUTTER:
        raise UsageError(
            f"Cannot generate a home with seed={seed}, rooms={rooms}, clutter={clutter}. Use a seed of 0 or more, "
            f"{MIN_ROOMS} to {MAX_ROOMS} rooms, and clutter from 0 to {MAX_CLUTTER:g}."
        )
    name = "home" + (f"-{seed}-{rooms}-{clutter:g}" if (seed, rooms, clutter) != (0, MIN_ROOMS, 1) else "")
    rng = Random(seed)
    furnished = [furnish(room, clutter, rng) for room in lay_out(rooms, rng)]
    objects = [placed for room in furnished for placed in room.placed]
    files = _stage_files(name, furnished)
    for piece in dict.fromkeys(placed.piece for placed in objects):
        files |= _object_files(piece)
    files[f"scenes/{name}.scene_instance.json"] = _scene_file(name, objects)
    files[f"episodes/val/content/{name}.json.gz"] = _shard_file(name, furnished, objects)
    folders = {"stages": "stages", "objects": "objects", "scene_instances": "scenes"}
    files[_DATASET_CONFIG] = _json({key: {"paths": {".json": [path]}} for key, path in folders.items()})
    write_files(folder, files)
    return GeneratedHome(folder / _DATASET_CONFIG, folder / "episodes", name)


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def _asset_files(
    stem: str, kind: str, looks: list[Mesh], solids: list[Mesh], settings: dict[str, object]
) -> dict[str, bytes]:
    name = Path(stem).name
    files = {f"{stem}.glb": encode_glb(looks)}
    config = {**_UPRIGHT, "render_asset": f"{name}.glb", **settings}
    if solids:
        files[f"{stem}.collider.glb"] = encode_glb(Mesh(solid.vertices, solid.faces) for solid in solids)
    config |= {"collision_asset": f"{name}.collider.glb"} if solids else {"is_collidable": False}
    return {**files, f"{stem}.{kind}_config.json": _json(config)}


def _stage_files(name: str, furnished: list[Furnisher]) -> dict[str, bytes]:
    looks, solids = [], []
    for room in furnished:
        standing = (placed for placed in room.placed if placed.y == room.room.floor_m and placed.piece.solids)
        seen, solid = build_stage(room.room, [placed.footprint for placed in standing])
        looks += merged(seen)  # A room at a time, so that a renderer can leave out those behind the camera.
        solids += solid
    return _asset_files(f"stages/{name}", "stage", looks, merged(solids), {"margin": STAGE_MARGIN_M})


def _object_files(piece: Piece) -> dict[str, bytes]:
    settings: dict[str, object] = {"mass": piece.mass_kg, "friction_coefficient": 0.6, "restitution_coefficient": 0.0}
    looks = merged(baked(mesh, OBJECT_LIGHT) for mesh in piece.looks)
    return _asset_files(f"objects/{piece.name}", "object", looks, piece.solids, settings)


def _half_turn(degrees: float) -> tuple[float, float]:
    half = math.radians(degrees) / 2
    return round(math.cos(half), 8) + 0.0, round(math.sin(half), 8) + 0.0


def _scene_file(name: str, objects: list[Placed]) -> bytes:
    instances = []
    for placed in objects:
        w, y = _half_turn(placed.spot.degrees)
        instances.append(
            {
                "template_name": placed.piece.name,
                "translation": [round(placed.spot.x, 4), placed.y, round(placed.spot.z, 4)],
                "rotation": [w, 0.0, y, 0.0],
                "non_uniform_scale": [float(factor) for factor in placed.scale],
                "motion_type": "DYNAMIC" if placed.dynamic else "STATIC",
            }
        )
    stage = {"template_name": f"stages/{name}"}
    return _json({"stage_instance": stage, "translation_origin": "asset_local", "object_instances": instances})


def _shard_file(name: str, furnished: list[Furnisher], objects: list[Placed]) -> bytes:
    goals: dict[str, list[object]] = {f"{name}_{category}": [] for category in CATEGORIES}
    repeats: Counter[Piece] = Counter()
    for index, placed in enumerate(objects):
        piece = placed.piece
        if piece.category:
            centre = [placed.spot.x, round(placed.y + piece.size[1] * placed.scale[1] / 2, 4), placed.spot.z]
            goal = {"position": centre, "object_id": index, "object_name": f"{piece.name}_:{repeats[piece]:04d}"}
            goals[f"{name}_{piece.category}"].append({**goal, "object_category": piece.category, "view_points": []})
        repeats[piece] += 1
    episodes = [_episode(name, index, *start) for index, start in enumerate(_starts(furnished))]
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as file:
        file.write(_json({"goals_by_category": goals, "episodes": episodes}))
    return buffer.getvalue()


def _starts(furnished: list[Furnisher]) -> list[tuple[str, Spot, float]]:
    """Each episode's category, where its pelvis starts, and the floor's height there."""
    first = {room.room.kind: room for room in furnished[:MIN_ROOMS]}
    door = next(door for door in first["kitchen"].room.doors if door.leads_to == "study")
    tasks = [(category, first[kind]) for category, kind in _TASKS]
    tasks += [(room.pick(CATEGORIES), room) for room in furnished[MIN_ROOMS:]]
    demo = ("couch", door.spot.moved(0, 0.9), 0.0)
    return [demo, *((category, _standing_room(room), room.room.floor_m) for category, room in tasks)]


def _standing_room(room: Furnisher) -> Spot:
    """A random free place, near a door and so never in a corner that furniture has cut off."""
    door = room.pick(room.room.doors)
    kept_clear = door.spot.moved(0, stairs_reach_m(room.room, door) + 0.7)
    places = [kept_clear.moved(left / 4, ahead / 4) for left in range(-3, 4) for ahead in range(7)]
    spot = next(place for place in room.shuffled(places) if room.fits(place.rect(0.9, -0.45, 0.45), walkable=True))
    return Spot(spot.x, spot.z, round(room.rng.uniform(-180, 180)))


def _episode(name: str, index: int, category: str, spot: Spot, floor_m: float) -> dict[str, object]:
    """The benchmark's pelvis stands at a fixed offset from an episode's start, so the start allows for that."""
    offset_x, _, offset_z = pelvis_offset(BENCHMARK_SHIFT)
    x, z = round(spot.x - offset_x, 4), round(spot.z - offset_z, 4)
    yaw = spot.degrees % 360 - 180  # In the motion frame.
    w, y = _half_turn(yaw)
    return {
        "episode_id": str(index),
        "scene_id": name,
        "object_category": category,
        "start_position": [x, floor_m, z],
        "start_rotation": [0.0, y, 0.0, w],
        "goals": [],
        "init_offset": [-x, z, floor_m],
        "init_yaw": yaw,
    }
