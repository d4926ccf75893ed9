"""The body in Habitat: its pose, its velocities and its joint motors."""

import math

import magnum as mn
import numpy as np
from habitat_sim.physics import JointMotorSettings
from habitat_sim.sim import SimulatorBackend
from scipy.spatial.transform import Rotation

from clawback.core.arrays import Floats
from clawback.core.physics.habitat.rounding import WORLD_FROM_TRAJECTORY, Targets, start_pose
from clawback.core.physics.half_physics import motor_gains
from clawback.core.scene.body import Body
from clawback.core.scene.skeleton import LINK_INDEX
from clawback.core.settings import PhysicsSettings

_WORLD_FROM_TRAJECTORY = mn.Matrix4.from_(mn.Matrix3(WORLD_FROM_TRAJECTORY.as_matrix()), mn.Vector3())
_TRAJECTORY_FROM_WORLD = _WORLD_FROM_TRAJECTORY.inverted()


class Humanoid:
    """Joints go in and come out in SMPL-X order, whatever the URDF's."""

    def __init__(self, backend: SimulatorBackend, body: Body, physics: PhysicsSettings, start: Targets) -> None:
        self.object = backend.get_articulated_object_manager().add_articulated_object_from_urdf(str(body.urdf))
        self.object.auto_clamp_joint_limits = False
        link_ids = range(self.object.num_links)
        # The pelvis has the id -1, so it comes last.
        self.link_by_id = [*(LINK_INDEX[self.object.get_link_name(link_id)] for link_id in link_ids), 0]
        self._joint_by_id = np.array(self.link_by_id[:-1]) - 1
        self._id_by_joint = np.argsort(self._joint_by_id)
        for link_id in link_ids:
            self.object.set_link_friction(link_id, physics.link_friction)
        self._motors = self._configure_motors(physics)

        position, rotation = start_pose(start, body.shift)
        self.object.translation = mn.Vector3(position)
        self.object.rotation = mn.Quaternion(mn.Vector3(rotation[:3]), rotation[3])
        self.object.joint_positions = start.joints_xyzw[0, self._joint_by_id].ravel().tolist()

    def _configure_motors(self, physics: PhysicsSettings) -> list[tuple[int, int, JointMotorSettings]]:
        """Habitat gives every joint a motor. One without gain is removed, since its row would still be solved."""
        motors, gains = [], motor_gains(physics)
        for motor_id, link_id in self.object.existing_joint_motor_ids.items():
            joint = self.link_by_id[link_id] - 1
            if gains[joint]:
                settings = JointMotorSettings(mn.Quaternion(), gains[joint], mn.Vector3(), 0.0, math.inf)
                motors.append((motor_id, joint, settings))
            else:
                self.object.remove_joint_motor(motor_id)
        return motors

    def joints_xyzw(self) -> Floats:
        return np.array(self.object.joint_positions).reshape(-1, 4)[self._id_by_joint]

    def set_joint_velocities(self, velocities: Floats) -> None:
        self.object.joint_velocities = velocities[self._joint_by_id].ravel().tolist()

    def aim_motors(self, joints_xyzw: Floats) -> None:
        """One at a time: Habitat's call for all motors normalises the targets again, which changes their last bit."""
        update, rows = self.object.update_joint_motor, joints_xyzw.tolist()
        for motor_id, joint, settings in self._motors:
            x, y, z, w = rows[joint]
            settings.spherical_position_target = mn.Quaternion(mn.Vector3(x, y, z), w)
            update(motor_id, settings)

    def root_velocities(self, travel_m: Floats, rotvec: Floats, frame_s: float) -> tuple[mn.Vector3, Floats]:
        """The world linear and angular velocities that meet a command given in the trajectory frame.

        The travel is added to the position and taken off again, in Magnum's float32, as in the published rollouts.
        """
        current = self.object.transformation
        destination = np.array((_TRAJECTORY_FROM_WORLD @ current).translation, np.float64) + travel_m
        axis = mn.Vector3(rotvec)
        turn = mn.Quaternion.rotation(mn.Rad(angle), axis.normalized()) if (angle := axis.length()) else mn.Quaternion()
        target = _WORLD_FROM_TRAJECTORY @ mn.Matrix4.from_(turn.to_matrix(), mn.Vector3(destination))
        arc = np.array(target.rotation(), np.float64) @ np.array(current.rotation(), np.float64).T
        return (target.translation - current.translation) / frame_s, Rotation.from_matrix(arc).as_rotvec() / frame_s
