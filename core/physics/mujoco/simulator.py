"""Half-physics on MuJoCo."""

import mujoco
import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import PhysicsError
from clawback.core.frames import commanded_pose
from clawback.core.physics import half_physics
from clawback.core.physics.mujoco.contacts import ContactCollector
from clawback.core.physics.mujoco.model import XYZW_FROM_WXYZ, load_model
from clawback.core.scene.assets import Assets
from clawback.core.scene.skeleton import JOINT_COUNT
from clawback.core.settings import PhysicsSettings
from clawback.core.state import RESET_FRAME, Frames, Poses

_MOTOR_ERROR_REDUCTION = 0.2  # The share of a motor's error that Bullet takes out in a substep, at a gain of one.


class MujocoSimulator:
    """Between frames, `data` holds the positions and contacts of the last one, which the next substep then uses."""

    def __init__(self, assets: Assets, physics: PhysicsSettings) -> None:
        self._model, self._physics = load_model(assets, physics), physics
        self._pelvis_offset_m = assets.body.pelvis_offset_m
        self._gains = _MOTOR_ERROR_REDUCTION * half_physics.motor_gains(physics)[self._model.joint_order].repeat(3)
        self._dofs = 6 + len(self._gains)
        self._contacts = ContactCollector(self._model)
        self._data, self._frame = mujoco.MjData(self._model.mj), 0
        mujoco.set_mju_user_warning(lambda _: None)  # They are counted in `data`; by default they go to a log file.

    def reset(self, xb_world_75: Floats) -> Frames:
        mj, data = self._model.mj, self._data
        mujoco.mj_resetData(mj, data)
        data.qpos[: self._model.body_qpos] = self._targets(xb_world_75[None])[0]
        mujoco.mj_forward(mj, data)
        self._contacts.collect(data, RESET_FRAME)
        self._frame = 0
        return self._frames(data.qpos[None])

    def step(self, xb_world_75: Floats) -> Frames:
        data, targets = self._data, self._targets(xb_world_75)
        states = np.empty((len(targets), len(data.qpos)))
        for index, velocity in enumerate(half_physics.root_velocities(xb_world_75, self._physics).tolist()):
            try:
                self._run_frame(targets[index], velocity)
            except mujoco.FatalError as error:
                raise self._failure(str(error)) from None
            states[index] = data.qpos
            if not np.abs(states[index]).max() < mujoco.mjMAXVAL:
                raise self._failure("a position is NaN or has run away")
            self._contacts.collect(data, self._frame)
            self._frame += 1
        if data.warning.number.any():
            kind = int(data.warning.number.argmax())
            raise self._failure(mujoco.mju_warningText(kind, int(data.warning.lastinfo[kind])))
        return self._frames(states)

    def _run_frame(self, target: Floats, root_velocity: list[float]) -> None:
        mj, data, physics, dofs = self._model.mj, self._data, self._physics, self._dofs
        qpos, qvel, applied, bias = data.qpos, data.qvel, data.qfrc_applied[:dofs], data.qfrc_bias[:dofs]
        dt, fall = 1 / (physics.fps * physics.substeps), half_physics.fall_per_half_substep(physics)

        expected, goal, uncapped, error = qpos.copy(), qpos.copy(), np.empty(len(qvel)), np.empty(len(qvel))
        goal[: len(target)] = target
        mujoco.mj_differentiatePos(mj, uncapped, 1 / physics.fps, qpos, goal)
        qvel[3:dofs] = half_physics.capped(uncapped[3:dofs].reshape(-1, 3), physics).ravel()
        qvel[1] = half_physics.vertical_velocity(root_velocity[1], qvel[1], physics)

        for substep in range(physics.substeps):
            if not substep or substep in physics.horizontal_command_substeps:
                qvel[0], qvel[2] = root_velocity[0], root_velocity[2]
            if substep:
                mujoco.mj_integratePos(mj, expected, uncapped, dt)
                mujoco.mj_differentiatePos(mj, error, dt, qpos, expected)
                qvel[6:dofs] += self._gains * error[6:dofs]
            qvel[1] -= fall
            mujoco.mj_fwdVelocity(mj, data)
            applied[:] = bias  # Cancels gravity and Coriolis forces on the body alone.
            mujoco.mj_step2(mj, data)
            qvel[1] -= fall
            mujoco.mj_fwdPosition(mj, data)

    def _targets(self, xb_world_75: Floats) -> Floats:
        return self._model.to_qpos(*commanded_pose(xb_world_75, self._pelvis_offset_m))

    def _frames(self, states: Floats) -> Frames:
        states, count, end = states.astype(np.float32), len(states), self._model.body_qpos
        joints = np.tile(quaternion.IDENTITY.astype(np.float32), (count, JOINT_COUNT, 1))
        joints[:, self._model.joint_order] = states[:, 7:end].reshape(count, -1, 4)[..., XYZW_FROM_WXYZ]
        objects = states[:, end:].reshape(count, -1, 7)
        root_rotation, rotations = states[:, 3:7][:, XYZW_FROM_WXYZ], objects[..., 3:][..., XYZW_FROM_WXYZ]
        return Frames(Poses(states[:, :3], root_rotation, joints, objects[..., :3], rotations), *self._contacts.take())

    def _failure(self, cause: str) -> PhysicsError:
        return PhysicsError(
            f"MuJoCo failed at frame {self._frame}: {cause.rstrip('.')}. The steps before it are kept. "
            "Check the commands, and the scene's masses and collision meshes."
        )
