"""Every file and array name in and around a recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clawback.core.frames import CHUNK_FRAMES, COMMAND_WIDTH
from clawback.core.header import Header
from clawback.core.scene.episodes import Episode
from clawback.core.scene.skeleton import JOINT_COUNT

STORE_NAME = "rollout.zarr"
PACK_NAME = f"{STORE_NAME}.zip"
METRICS_FILE = "metrics.json"
EGO_VIDEO = "ego.mp4"
EXO_VIDEO = "exo.mp4"
VIEW_VIDEOS = {"ego": EGO_VIDEO, "exo": EXO_VIDEO, "top": "top.mp4"}
RENDER_REPORT = "render_report.json"
REASONING_VIDEO = "full_ego_exo_reasoning.mp4"
VERIFICATION_FILE = "verification.json"
DERIVED_FILES = (METRICS_FILE, *VIEW_VIDEOS.values(), RENDER_REPORT, REASONING_VIDEO, VERIFICATION_FILE)
EARLIER_FOLDER = "earlier"
LOCK_FILE = ".rollout.lock"
STAGING_FOLDER = ".rollout.new"

METADATA_FILE = "zarr.json"
JOURNAL_FILE = "journal.jsonl"

HEADER = "header/json"
COMMANDS = "command/xb_world_75"
FRAME_STEP = "command/step"
DECISIONS = "decisions/json"
TARGET_PIXELS = "decisions/target_pixels"
ATTEMPTS = "decisions/attempts"
PROMPTS = "decisions/prompts"
IMAGES = "images/ego"
SOURCE = "source/"

# Array names by the field that they hold, for Poses, Contacts, Pairs and FloorPlan.
POSES = {
    "root_position": "body/root_position",
    "root_rotation": "body/root_rotation",
    "joint_rotations": "body/joint_rotations",
    "object_position": "objects/position",
    "object_rotation": "objects/rotation",
}
RESET = {field: f"reset/{field}" for field in POSES}
CONTACTS = {field: f"contacts/{field}" for field in ("frame", "link", "other", "point", "depth")}
PAIRS = {"frame": "contacts/pair_frame", "first": "contacts/pair_first", "second": "contacts/pair_second"}
PLAN = {"walls": "plan/walls", "footprints": "plan/footprints"}

TRAJECTORY = (COMMANDS, FRAME_STEP, *RESET.values(), *POSES.values(), *CONTACTS.values(), *PAIRS.values())

Unit = Literal["frames", "decisions", "rows", "bytes"]


def looks_like_zarr(folder: Path) -> bool:
    """Also if it has lost its marker, so that it is reported as corrupt."""
    return folder.suffix == ".zarr" or (folder / METADATA_FILE).exists()


def rollout_folder(output: Path, episode: Episode, rollout_index: int) -> Path:
    return output / episode.key / f"rollout_{rollout_index:02d}"


@dataclass(frozen=True)
class Spec:
    """An array that grows along its first axis, whose entries are counted in `unit`."""

    dtype: str
    row_shape: tuple[int, ...]
    unit: Unit
    attributes: dict[str, str]

    @property
    def live_chunk_rows(self) -> int:
        return {"frames": CHUNK_FRAMES, "decisions": 1, "rows": 512, "bytes": 1 << 15}[self.unit]


def byte_spec(description: str) -> Spec:
    return Spec("uint8", (), "bytes", {"description": description})


def specs(header: Header) -> dict[str, Spec]:
    """The arrays of every recording, whether or not they have rows."""
    count, (width, height) = len(header.world.dynamic), header.settings.ego_size
    metres, xyzw = {"frame": "world, Y-up", "units": "metres"}, {"frame": "world, Y-up", "quaternion": "xyzw"}
    poses = {
        "root_position": ((3,), {**metres, "description": "The pelvis"}),
        "root_rotation": ((4,), {**xyzw, "description": "The pelvis, which faces +Z at rest"}),
        "joint_rotations": ((JOINT_COUNT, 4), {**xyzw, "frame": "parent link", "description": "SMPL-X joint order"}),
        "object_position": ((count, 3), {**metres, "description": "The centre of each render mesh's box"}),
        "object_rotation": ((count, 4), {**xyzw, "description": "In the order of the header's world.dynamic"}),
    }

    def index(unit: Unit, description: str) -> Spec:
        return Spec("int32", (), unit, {"description": description})

    return {
        HEADER: byte_spec("UTF-8 JSON: episode, settings, agent, environment, asset hashes, skeleton, goals, floor"),
        COMMANDS: Spec("float32", (COMMAND_WIDTH,), "frames", {"frame": "motion, Y-up", "units": "metres, radians"}),
        FRAME_STEP: index("frames", "The decision that each frame carries out"),
        **{POSES[field]: Spec("float32", shape, "frames", about) for field, (shape, about) in poses.items()},
        **{RESET[field]: Spec("float32", shape, "decisions", about) for field, (shape, about) in poses.items()},
        CONTACTS["frame"]: index("rows", "-1 is before the first frame"),
        CONTACTS["link"]: index("rows", "SMPL-X joint index; 0 is the pelvis"),
        CONTACTS["other"]: index("rows", "Index into the header's world.names; 0 is the stage"),
        CONTACTS["point"]: Spec("float32", (3,), "rows", {**metres, "description": "On the other object"}),
        CONTACTS["depth"]: Spec("float32", (), "rows", {"units": "metres", "description": "Negative for a gap"}),
        PAIRS["frame"]: index("rows", "A frame in which two dynamic objects touch"),
        PAIRS["first"]: index("rows", "Index into the header's world.names"),
        PAIRS["second"]: index("rows", "Index into the header's world.names"),
        DECISIONS: byte_spec("UTF-8 JSON lines: one decision each, Stop included"),
        ATTEMPTS: byte_spec("UTF-8 JSON lines: one model call each, with its reply and usage"),
        PROMPTS: byte_spec("UTF-8 JSON lines: the prompt of each model call"),
        TARGET_PIXELS: index("decisions", "Goal pixels in each decision's image; no rows if unknown"),
        IMAGES: Spec("uint8", (height, width, 3), "decisions", {"description": "The RGB image that the agent saw"}),
        PLAN["walls"]: Spec("float32", (2, 2), "rows", {**metres, "description": "The (x, z) ends of wall segments"}),
        PLAN["footprints"]: Spec("float32", (4, 2), "rows", {**metres, "description": "(x, z) corners of furniture"}),
    }
