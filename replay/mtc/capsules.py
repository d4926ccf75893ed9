"""A stand-in surface for a bare skeleton: a capsule around each bone."""

import numpy as np

from clawback.core.scene.mesh import Mesh
from clawback.replay.mtc.joints import LEG_LENGTH_M, UnscorableError, find_joints, leg_length_m
from clawback.replay.mtc.motion import ClipOptions, Motion

# For the bones from each joint onwards, on a body with legs of LEG_LENGTH_M.
_RADII_M = {
    "pelvis": 0.11,
    "head": 0.08,
    "hip": 0.07,
    "knee": 0.05,
    "ankle": 0.03,
    "toe": 0.015,
    "shoulder": 0.045,
    "elbow": 0.035,
    "wrist": 0.015,
}
_OTHER_RADIUS_M = 0.04


def capsule_meshes(motion: Motion, options: ClipOptions) -> list[list[Mesh]]:
    """Each capsule narrows to the radius of the joint at its far end."""
    from trimesh import creation, geometry

    known = _human_radii_m(motion, options)
    radii_m = [known.get(0, _OTHER_RADIUS_M)]
    meshes: list[list[Mesh]] = [[] for _ in motion.parents]
    shape = creation.capsule(2.0, 1.0, count=[12, 12])
    far = shape.vertices[:, 2:] > 0
    ball = shape.vertices - np.where(far, 1.0, -1.0) * [0.0, 0.0, 1.0]
    for link, parent in enumerate(motion.parents[1:], 1):
        radii_m.append(known.get(link, radii_m[parent]))
        bone_m = motion.rest[0][link] - motion.rest[0][parent]
        stretch_m = np.ptp(np.linalg.norm(motion.position_m[:, link] - motion.position_m[:, parent], axis=1))
        if np.linalg.norm(bone_m) > max(2 * stretch_m, 1e-6):  # What joins a fixed root to the hips is no bone.
            turned = ball @ geometry.align_vectors([0.0, 0.0, 1.0], bone_m)[:3, :3].T
            vertices = np.where(far, bone_m + turned * radii_m[link], turned * radii_m[parent])
            meshes[parent].append(Mesh(vertices.astype(np.float32), np.asarray(shape.faces, np.int32)))
    return meshes


def _human_radii_m(motion: Motion, options: ClipOptions) -> dict[int, float]:
    try:
        joints = find_joints(motion, options)
    except UnscorableError:
        return {}
    if not joints.human:
        return {}
    size = leg_length_m(motion, joints) / LEG_LENGTH_M
    return {link: size * _RADII_M[name.split("_")[-1]] for link, name in zip(joints.links, joints.names, strict=True)}
