"""A scene and a body compiled into a MuJoCo model, once for each content."""

import copy
import functools
from dataclasses import dataclass

import mujoco
import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Array, Floats, Ints
from clawback.core.cache import cached_arrays
from clawback.core.errors import ClawbackError
from clawback.core.files import digest
from clawback.core.frames import DRIVEN_JOINTS
from clawback.core.physics.mujoco.slabs import convex_slabs
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import Body
from clawback.core.scene.collision import hull_corners, object_hulls, used_vertices, world_triangles
from clawback.core.scene.dataset import Instance
from clawback.core.scene.skeleton import PARENTS
from clawback.core.settings import PhysicsSettings

VERSION = 3  # Of everything in this package that shapes the compiled model.
MAX_STAGE_TRIANGLES = 3_000_000
CONTACT_GAP_M = 0.01  # Bullet reports contacts across gaps up to about this wide, and the metrics count them.

_JOINT_ARMATURE = 1000.0  # So large that joints follow their motors, and contacts move the whole body instead.
_OBJECT_DAMPING = 0.2  # Habitat's default, a second.
_STAGE_FRICTION = 1.0  # The benchmark's physics config gives it to a stage that names none.
_PELVIS_FRICTION = 0.5
_FIXED, _DYNAMIC, _LINK = 1, 2, 4  # Collision groups.

XYZW_FROM_WXYZ = [1, 2, 3, 0]
WXYZ_FROM_XYZW = [3, 0, 1, 2]


@dataclass(frozen=True)
class Model:
    """`qpos` holds the root, the joints in MuJoCo's depth-first order, then each dynamic object."""

    mj: mujoco.MjModel
    joint_order: Ints  # For each ball joint, its index among the 54.
    geom_link: Ints  # -1 unless the geom is the body's.
    geom_other: Ints  # Index into the scene's instances; -1 for the body.

    @property
    def body_qpos(self) -> int:
        return 7 + 4 * len(self.joint_order)

    def without_resting_contacts(self) -> mujoco.MjModel:
        """A copy in which dynamic objects do not meet fixed ones. No recording keeps those, and they are most."""
        mj = copy.copy(self.mj)
        mj.geom_conaffinity[mj.geom_contype == _DYNAMIC] = _DYNAMIC
        mj.body_conaffinity[mj.body_contype == _DYNAMIC] = _DYNAMIC
        return mj

    def to_qpos(self, root_position: Floats, root_rotation: Floats, joint_rotations: Floats) -> Floats:
        """(T, body_qpos) from xyzw poses."""
        rotations = np.concatenate([root_rotation[:, None], joint_rotations[:, self.joint_order]], axis=1)
        flat = rotations[..., WXYZ_FROM_XYZW].reshape(len(rotations), self.body_qpos - 3)
        return np.concatenate([root_position, flat], axis=1, dtype=np.float64)


def load_model(assets: Assets, physics: PhysicsSettings, joints: int = DRIVEN_JOINTS) -> Model:
    """Links past the first `joints` joints are fixed to their parents."""
    shaping = physics.model_dump(include={"fps", "substeps", "gravity_m_s2", "link_friction"})
    key = digest(VERSION, mujoco.__version__, np.__version__, assets.scene.digest, assets.body.digest, shaping, joints)
    if key not in _loaded:
        _loaded.clear()
        arrays = cached_arrays("mujoco", key, functools.partial(_compile, assets, physics, joints))
        mj = mujoco.MjModel.from_binary_path("model.mjb", {"model.mjb": arrays.pop("mjb").tobytes()})
        _loaded[key] = Model(mj, **arrays)
    return _loaded[key]


_loaded: dict[str, Model] = {}  # The last one, since a worker takes a scene's episodes together.


def _compile(assets: Assets, physics: PhysicsSettings, joints: int) -> dict[str, Array]:
    builder = _Builder(physics)
    stage = assets.scene.stage
    if "friction_coefficient" in stage.config.model_fields_set:
        builder.floor_friction = stage.config.friction_coefficient
    builder.add_stage(stage)
    builder.add_body(assets.body, joints)
    for index, instance in enumerate(assets.scene.instances[1:], 1):
        builder.add_object(index, instance)
    try:
        mj = builder.spec.compile()
    except ValueError as error:
        raise ClawbackError(
            f"MuJoCo cannot build {assets.scene.instance_file}: {' '.join(str(error).split())}. "
            "Check the collision meshes, masses and scales."
        ) from None
    first = 6 + 3 * joints
    weights = np.column_stack([mj.body_mass[:, None].repeat(3, axis=1), mj.body_inertia])
    mj.dof_damping[first:] = _OBJECT_DAMPING * weights[mj.dof_bodyid[first::6]].ravel()
    buffer = np.empty(mujoco.mj_sizeModel(mj), np.uint8)
    mujoco.mj_saveModel(mj, None, buffer)
    labels = mj.geom_user.astype(np.int32).reshape(-1, 2)
    order = mj.body_user[mj.jnt_bodyid[1 : 1 + joints], 0].astype(np.int32) - 1
    return {"mjb": buffer, "joint_order": order, "geom_link": labels[:, 0], "geom_other": labels[:, 1]}


class _Builder:
    """Bullet multiplies two frictions. Here the link's wins, or else the dynamic object's, times the floor's."""

    def __init__(self, physics: PhysicsSettings) -> None:
        self.spec, self._physics, self._meshes = mujoco.MjSpec(), physics, 0
        self.floor_friction = _STAGE_FRICTION
        self.spec.nuser_geom, self.spec.nuser_body, self.spec.memory = 2, 1, 256 << 20
        option, off = self.spec.option, mujoco.mjtDisableBit
        option.timestep = 1 / (physics.fps * physics.substeps)
        option.gravity = [0.0, -physics.gravity_m_s2, 0.0]
        option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST  # Under Euler, a kicked bottle's spin blows up.
        option.enableflags = mujoco.mjtEnableBit.mjENBL_SLEEP
        option.disableflags = off.mjDSBL_AUTORESET.value | off.mjDSBL_SENSOR.value
        option.sleep_tolerance = 0.002

    def add_stage(self, stage: Instance) -> None:
        triangles = world_triangles(stage, collision=True)
        if len(triangles) > MAX_STAGE_TRIANGLES:
            raise ClawbackError(
                f"{stage.collision_asset} has {len(triangles):,} triangles, and a stage may collide as at most "
                f"{MAX_STAGE_TRIANGLES:,}. Give its config a simpler collision_asset."
            )
        for slab in convex_slabs(triangles) if stage.config.is_collidable else ():
            self._add_hull(self.spec.worldbody, slab, _FIXED, (-1, 0), self.floor_friction).margin = stage.config.margin

    def add_object(self, index: int, instance: Instance) -> None:
        hulls, config = object_hulls(instance), instance.config
        if instance.motion != "DYNAMIC":
            for hull in hulls:
                placed = quaternion.rotate(instance.rotation_xyzw, hull) + instance.position
                self._add_hull(self.spec.worldbody, placed, _FIXED, (-1, index), config.friction_coefficient)
            return
        body = self.spec.worldbody.add_body(pos=instance.position, quat=instance.rotation_xyzw[WXYZ_FROM_XYZW])
        squares = np.maximum(instance.half_extents_m, 0.01) ** 2
        mass = max(config.mass, 1e-3)
        _set_mass(body, mass, np.zeros(3), mass * (squares.sum() - squares) / 3)  # Its box's, as in Bullet.
        body.add_freejoint()
        for hull in hulls:
            self._add_hull(body, hull, _DYNAMIC, (-1, index), config.friction_coefficient * self.floor_friction)

    def add_body(self, humanoid: Body, joints: int) -> None:
        bodies: list[mujoco.MjsBody] = []
        offsets: list[Floats] = []  # Of each link within the MuJoCo body that carries it.
        for index, (link, offset) in enumerate(zip(humanoid.links, humanoid.skeleton.offsets_m, strict=True)):
            if index > joints:
                bodies.append(bodies[PARENTS[index]])
                offsets.append(offsets[PARENTS[index]] + offset)
                bodies[index].mass += link.mass_kg
            else:
                bodies.append((bodies[PARENTS[index]] if index else self.spec.worldbody).add_body(pos=offset))
                offsets.append(np.zeros(3))
                bodies[index].userdata = [index]
                _set_mass(bodies[index], link.mass_kg, link.centre_of_mass_m, link.inertia_diagonal)
                if index:
                    bodies[index].add_joint(type=mujoco.mjtJoint.mjJNT_BALL, armature=_JOINT_ARMATURE)
            friction = (self._physics.link_friction if index else _PELVIS_FRICTION) * self.floor_friction
            for mesh in (mesh for shape in link.collisions for mesh in shape.meshes()):
                corners = hull_corners(used_vertices(mesh)) + offsets[index]
                self._add_hull(bodies[index], corners, _LINK, (index, -1), friction).gap = CONTACT_GAP_M
        bodies[0].add_freejoint()
        bodies[0].sleep = mujoco.mjtSleepPolicy.mjSLEEP_NEVER

    def _add_hull(
        self, body: mujoco.MjsBody, corners: Floats, group: int, labels: tuple[int, int], friction: float
    ) -> mujoco.MjsGeom:
        self._meshes += 1
        centre = corners[0]  # Vertices are float32, so they are kept small.
        mesh = self.spec.add_mesh()
        mesh.name, mesh.uservert = str(self._meshes), (corners - centre).ravel()
        mesh.inertia, mesh.maxhullvert = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL, 128
        geom = body.add_geom()
        geom.type, geom.meshname, geom.pos, geom.userdata = mujoco.mjtGeom.mjGEOM_MESH, mesh.name, centre, labels
        geom.contype, geom.conaffinity = (
            group,
            {_FIXED: 0, _DYNAMIC: _FIXED | _DYNAMIC, _LINK: _FIXED | _DYNAMIC}[group],
        )
        geom.priority, geom.friction = group, [friction, 0.0, 0.0]
        return geom


def _set_mass(body: mujoco.MjsBody, mass_kg: float, centre_m: Floats, inertia: Floats) -> None:
    inertia = np.maximum(inertia, 1e-6)
    body.explicitinertial, body.mass, body.ipos = True, max(mass_kg, 1e-3), centre_m
    body.inertia = np.minimum(inertia, inertia.sum() - inertia)  # No real body's moment exceeds the other two.
