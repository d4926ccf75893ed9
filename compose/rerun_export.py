"""A recording as a Rerun file: scene, body, objects, contacts and reasoning on one timeline.

The timeline is `frame`, in the recording's frames, with -1 for the reset.
"""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clawback.compose import theme
from clawback.compose.story import FIELD_LABELS, plan_texts
from clawback.core.arrays import Floats, Ints, Pixels
from clawback.core.decisions import Decision
from clawback.core.errors import MissingError, how_to_install
from clawback.core.files import atomic_path
from clawback.core.scene.assets import Assets
from clawback.core.scene.dataset import Instance
from clawback.core.scene.mesh import Mesh, Texture
from clawback.core.scene.mesh_files import load_meshes
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.state import RESET_FRAME, Poses
from clawback.core.store import Recording
from clawback.render.soup import unit
from clawback.render.textures import decode_texture
from clawback.replay.score import score_recording

try:
    import rerun as rr
    import rerun.blueprint as rrb
    from rerun.error_utils import RerunWarning
except ModuleNotFoundError:
    raise MissingError(f"The Rerun export needs rerun-sdk. {how_to_install('rerun')}") from None

TIMELINE = "frame"
_BODY_COLOUR = (140, 190, 240)
_LARGEST_TEXTURE_PX = 256  # Rerun stores textures uncompressed, once for each mesh.


def write_rerun(recording: Recording, assets: Assets, path: Path) -> Path:
    # Rerun only warns of data that it cannot take, and leaves it out.
    with atomic_path(path) as temporary, warnings.catch_warnings(action="error", category=RerunWarning):
        temporary.touch()  # Rerun reports an unwritable file less clearly than Python does.
        with rr.RecordingStream("clawback", recording_id=recording.content_digest) as stream:
            stream.save(temporary, default_blueprint=_blueprint())
            stream.set_log_time_enabled(False)
            stream.set_log_tick_enabled(False)
            stream.send_recording_name(recording.header.episode.key)
            stream.log("world", rr.ViewCoordinates.RIGHT_HAND_Y_UP, static=True)
            poses = Poses.join([recording.reset_pose, recording.poses()])
            _log_scene(stream, recording, assets, poses)
            _log_body(stream, assets, poses)
            _log_contacts(stream, recording)
            _log_decisions(stream, recording)
    return path


def _blueprint() -> rrb.Blueprint:
    side = rrb.Vertical(
        rrb.Spatial2DView(origin="agent/image", name="What the agent saw"),
        rrb.TextDocumentView(origin="agent/reasoning", name="Reasoning"),
        rrb.TextLogView(origin="events", name="Events"),
    )
    return rrb.Blueprint(rrb.Horizontal(rrb.Spatial3DView(origin="world"), side, column_shares=[2, 1]))


def _log_scene(stream: rr.RecordingStream, recording: Recording, assets: Assets, poses: Poses) -> None:
    """Fixed furniture shares one copy of each mesh. A dynamic object is an entity of its own."""
    instances, world = assets.scene.instances, recording.header.world
    fixed: dict[tuple[Path, bytes], list[Instance]] = defaultdict(list)
    for other, instance in enumerate(instances):
        if other not in world.dynamic:
            fixed[instance.render_asset, instance.local_from_asset.tobytes()].append(instance)
    for (asset, _), copies in fixed.items():
        placed = rr.InstancePoses3D(
            translations=np.array([each.position for each in copies]),
            quaternions=np.array([each.rotation_xyzw for each in copies]),
        )
        for number, mesh in enumerate(_meshes(copies[0])):
            stream.log(["world", "scene", copies[0].handle, str(number)], _as_rerun(mesh, asset), placed, static=True)
    for column, other in enumerate(world.dynamic):
        entity = ["world", "objects", instances[other].handle]
        if _send_poses(stream, entity, poses.object_position[:, column], poses.object_rotation[:, column]):
            for number, mesh in enumerate(_meshes(instances[other])):
                stream.log([*entity, str(number)], _as_rerun(mesh, instances[other].render_asset), static=True)
    if world.goals:
        boxes = rr.Boxes3D(
            half_sizes=[goal.half_extents_m for goal in world.goals],
            centers=[goal.position for goal in world.goals],
            quaternions=np.array([goal.rotation_xyzw for goal in world.goals]),
            colors=theme.GREEN,
        )
        stream.log("world/goals", boxes, static=True)


def _meshes(instance: Instance) -> list[Mesh]:
    return [mesh.transformed(instance.local_from_asset) for mesh in load_meshes(instance.render_asset)]


def _log_body(stream: rr.RecordingStream, assets: Assets, poses: Poses) -> None:
    positions, rotations = assets.body.skeleton.link_poses(poses)
    for index, link in enumerate(assets.body.links):
        entity = ["world", "body", link.name]
        _send_poses(stream, entity, positions[:, index], rotations[:, index])
        for number, mesh in enumerate(mesh for shape in link.visuals for mesh in shape.meshes()):
            stream.log([*entity, str(number)], _as_rerun(mesh, assets.body.urdf, _BODY_COLOUR), static=True)
    stream.log("world/path", rr.LineStrips3D([poses.root_position], colors=theme.BLUE, radii=0.01), static=True)


def _as_rerun(mesh: Mesh, origin: Path, colour: Sequence[float] | None = None) -> rr.Mesh3D:
    texture = mesh.material.texture if mesh.uv is not None and colour is None else None
    return rr.Mesh3D(
        vertex_positions=mesh.vertices,
        triangle_indices=mesh.faces,
        vertex_normals=_normals(mesh) if mesh.normals is None else mesh.normals,
        vertex_colors=mesh.colors,
        vertex_texcoords=mesh.uv if texture else None,
        albedo_texture=_pixels(texture, origin) if texture else None,
        albedo_factor=colour or mesh.material.base_color,
        face_rendering="DoubleSided" if mesh.material.double_sided else "Front",  # Lets a view see in through walls.
    )


def _normals(mesh: Mesh) -> Floats:
    """For a mesh that has none, such as an STL, which would otherwise be unlit."""
    first, second, third = mesh.vertices[mesh.faces.T]
    sums = np.zeros_like(mesh.vertices)
    np.add.at(sums, mesh.faces, np.cross(second - first, third - first)[:, None])
    return unit(sums)


def _pixels(texture: Texture, origin: Path) -> Pixels:
    return decode_texture(texture.data, _LARGEST_TEXTURE_PX, origin)[..., :3]


def _send_poses(stream: rr.RecordingStream, entity: list[str], positions: Floats, rotations_xyzw: Floats) -> bool:
    """Only the frames in which the pose changed. Returns False if it is never known."""
    both = np.concatenate([positions, rotations_xyzw], axis=1)
    changed = np.concatenate([[True], (both[1:] != both[:-1]).any(axis=1)]) & np.isfinite(both).all(axis=1)
    if changed.any():
        columns = rr.Transform3D.columns(translation=positions[changed], quaternion=rotations_xyzw[changed])
        stream.send_columns(rr.new_entity_path(entity), _at(np.flatnonzero(changed) + RESET_FRAME), columns)
    return bool(changed.any())


def _at(frames: Ints) -> list[rr.TimeColumn]:
    return [rr.TimeColumn(TIMELINE, sequence=frames)]


def _log_contacts(stream: rr.RecordingStream, recording: Recording) -> None:
    if (contacts := recording.contacts) is None or not len(contacts):
        return
    names = recording.header.world.names
    counts = np.bincount(contacts.frame - RESET_FRAME, minlength=recording.frame_count + 1)
    labels = [
        f"{LINK_NAMES[link]} on {names[other]}" for link, other in zip(contacts.link, contacts.other, strict=True)
    ]
    points = rr.Points3D.columns(positions=contacts.point, labels=labels).partition(counts)
    stream.log("world/contacts", rr.Points3D.from_fields(colors=theme.RED, radii=0.025, show_labels=False), static=True)
    stream.send_columns("world/contacts", _at(np.arange(RESET_FRAME, recording.frame_count)), points)


def _log_decisions(stream: rr.RecordingStream, recording: Recording) -> None:
    """A decision stands at the frame that it saw."""
    for step, decision in enumerate(recording.decisions):
        stream.set_time(TIMELINE, sequence=int(recording.step_starts[step]) - 1)
        text = f"{recording.header.episode.instruction}\nStep {step + 1} of {len(recording.decisions)}\n\n"
        stream.log("agent/reasoning", rr.TextDocument(text + _reasoning(decision), media_type=rr.MediaType.TEXT))
        if (image := recording.image(step)) is not None:
            stream.log("agent/image", rr.Image(image))
    for event in score_recording(recording).events:
        stream.set_time(TIMELINE, sequence=event.frame)
        stream.log(["events", event.kind], rr.TextLog(event.text))


def _reasoning(decision: Decision) -> str:
    parts = dict(zip(FIELD_LABELS, plan_texts(decision.plan), strict=True)) if decision.plan else {}
    if decision.planner_error is not None:
        parts["Planner call failed"] = decision.planner_error
    if decision.review:
        parts[f"Verifier ({decision.review.verdict})"] = decision.review.reason
    if decision.verifier_error is not None:
        parts["Verifier call failed"] = decision.verifier_error
    return "\n\n".join(f"{label}: {text}" for label, text in {**parts, "Action": decision.action.text}.items())
