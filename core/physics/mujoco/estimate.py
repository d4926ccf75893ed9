"""Contacts estimated from poses alone, for rollouts whose engine did not save them."""

import mujoco
import numpy as np

from clawback.core import quaternion
from clawback.core.frames import DRIVEN_JOINTS
from clawback.core.physics.mujoco.contacts import ContactCollector
from clawback.core.physics.mujoco.model import WXYZ_FROM_XYZW, load_model
from clawback.core.scene.assets import Assets
from clawback.core.scene.skeleton import JOINT_COUNT, LINK_INDEX
from clawback.core.settings import PhysicsSettings
from clawback.core.state import RESET_FRAME, Contacts, Pairs, Poses

_PARKING_M = 1000.0


def estimate_contacts(assets: Assets, physics: PhysicsSettings, poses: Poses) -> tuple[Contacts, Pairs]:
    """`poses` is the reset frame followed by the episode's, with objects in the order of `scene.dynamic`."""
    has_fingers = any(link.collisions for link in assets.body.links[LINK_INDEX["left_index1"] :])
    model = load_model(assets, physics, JOINT_COUNT if has_fingers else DRIVEN_JOINTS)
    mj = model.without_resting_contacts()
    data, collector = mujoco.MjData(mj), ContactCollector(model)
    objects = np.concatenate([poses.object_position, poses.object_rotation[..., WXYZ_FROM_XYZW]], axis=-1)
    parked = np.zeros(objects.shape[1:])  # Absent objects go far from the scene and from each other.
    parked[:, 1], parked[:, 3:] = -_PARKING_M * (1 + np.arange(len(parked))), quaternion.IDENTITY[WXYZ_FROM_XYZW]
    objects = np.where(np.isnan(objects).any(axis=-1, keepdims=True), parked, objects).reshape(len(poses), -1)
    states = np.hstack([model.to_qpos(poses.root_position, poses.root_rotation, poses.joint_rotations), objects])
    parts = []
    for frame, state in enumerate(states, RESET_FRAME):
        data.qpos[:] = state
        mujoco.mj_kinematics(mj, data)
        mujoco.mj_collision(mj, data)
        collector.collect(data, frame)
        if frame % 64 == 0 or frame == len(states) - 2:
            parts.append(collector.take())
    return Contacts.join([part[0] for part in parts]), Pairs.join([part[1] for part in parts])
