"""Half-physics on Habitat-Sim, call for call as the published rollouts were made."""

import magnum as mn
import numpy as np

from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError, PhysicsError
from clawback.core.physics.habitat import drives
from clawback.core.physics.habitat.backend import start_backend
from clawback.core.physics.habitat.furniture import Furniture
from clawback.core.physics.habitat.humanoid import Humanoid
from clawback.core.physics.habitat.rounding import targets
from clawback.core.physics.half_physics import capped, fall_per_half_substep, vertical_velocity
from clawback.core.scene.body import Body
from clawback.core.scene.dataset import Scene
from clawback.core.settings import PhysicsSettings
from clawback.core.state import RESET_FRAME, Contacts, Frames, Pairs, Poses


class HabitatSimulator:
    """A `Simulator`. Bullet's contact cache is part of the state, so every reset loads the scene anew."""

    def __init__(self, scene: Scene, body: Body, physics: PhysicsSettings) -> None:
        self._scene, self._body, self._physics = scene, body, physics
        self._frame_s = 1.0 / physics.fps
        self._substep_s = self._frame_s / physics.substeps

    def reset(self, xb_world_75: Floats) -> Frames:
        scene = self._scene
        try:
            self._backend = start_backend(scene, self._substep_s)
            self._backend.reset()
            self._furniture = Furniture(self._backend, scene, self._physics.gravity_m_s2)
            self._humanoid = Humanoid(self._backend, self._body, self._physics, targets(np.asarray(xb_world_75)[None]))
        except AssertionError as error:  # How Habitat reports a file that it cannot use.
            raise ClawbackError(
                f"Habitat-Sim cannot load {scene.instance_file} with {self._body.urdf}: {error} "
                "Correct the file, or use --engine mujoco."
            ) from None
        self._frame = RESET_FRAME
        return self._observe()

    def step(self, xb_world_75: Floats) -> Frames:
        chunk = targets(xb_world_75)
        travels_m = np.diff(chunk.translation, axis=0, prepend=chunk.translation[:1])
        frames = []
        for travel_m, root_rotvec, joints_xyzw in zip(travels_m, chunk.root_rotvec, chunk.joints_xyzw, strict=True):
            self._frame += 1
            self._advance(travel_m, root_rotvec, joints_xyzw)
            frames.append(self._observe())
        return Frames.join(frames)

    def _advance(self, travel_m: Floats, root_rotvec: Floats, joints_xyzw: Floats) -> None:
        physics, humanoid, root = self._physics, self._humanoid, self._humanoid.object
        self._backend.set_gravity(mn.Vector3())  # Also wakes every object.
        current_xyzw = humanoid.joints_xyzw()
        joint_velocities = drives.joint_velocities(current_xyzw, joints_xyzw, self._frame_s)
        command, spin = humanoid.root_velocities(travel_m, root_rotvec, self._frame_s)
        humanoid.set_joint_velocities(capped(joint_velocities, physics))
        root.root_angular_velocity = mn.Vector3(capped(spin[None], physics)[0])

        velocity = root.root_linear_velocity  # A float32 copy, so each change below is rounded as it is stored.
        velocity.y = vertical_velocity(command.y, velocity.y, physics)
        half_fall_m_s = fall_per_half_substep(physics)
        expected = drives.expected_poses(current_xyzw, joint_velocities, self._substep_s)
        for substep in range(physics.substeps):
            if substep in physics.horizontal_command_substeps:
                velocity.x, velocity.z = command.x, command.z
            velocity.y -= half_fall_m_s
            root.root_linear_velocity = velocity
            humanoid.aim_motors(next(expected))
            self._furniture.apply_weights()
            self._backend.step_world(self._substep_s)
            velocity = root.root_linear_velocity
            velocity.y -= half_fall_m_s
        root.root_linear_velocity = velocity

    def _observe(self) -> Frames:
        root = self._humanoid.object
        columns = (root.translation, root.rotation.xyzw, self._humanoid.joints_xyzw(), *self._furniture.poses())
        poses = Poses(*(np.array(column, np.float32)[None] for column in columns))
        if not all(np.isfinite(column).all() for column in poses.columns().values()):
            raise PhysicsError(f"Habitat-Sim's state stopped being finite at frame {self._frame}.")
        if not self._physics.contact_queries:
            return Frames(poses, Contacts.empty(), Pairs.empty())
        self._backend.perform_discrete_collision_detection()
        return Frames(poses, *self._contacts())

    def _contacts(self) -> tuple[Contacts, Pairs]:
        body_id, dynamic_ids = self._humanoid.object.object_id, self._furniture.dynamic_ids
        link_by_id, index_by_id = self._humanoid.link_by_id, self._furniture.index_by_id
        indices, values, pairs = [], [], set()
        for point in self._backend.get_physics_contact_points():
            a, b = point.object_id_a, point.object_id_b
            if body_id in (a, b) and point.is_active:
                if a == body_id:
                    link_id, other_id, position = point.link_id_a, b, point.position_on_b_in_ws
                else:
                    link_id, other_id, position = point.link_id_b, a, point.position_on_a_in_ws
                indices.append((self._frame, link_by_id[link_id], index_by_id.get(other_id, 0)))
                values.append((position.x, position.y, position.z, -point.contact_distance))
            elif a in dynamic_ids and b in dynamic_ids and point.is_active:
                pairs.add((self._frame, *sorted((index_by_id[a], index_by_id[b]))))
        frame, link, other = np.array(indices, np.int32).reshape(-1, 3).T
        measures = np.array(values, np.float32).reshape(-1, 4)
        touching = np.array(sorted(pairs), np.int32).reshape(-1, 3)
        return Contacts(frame, link, other, measures[:, :3], measures[:, 3]), Pairs(*touching.T)
