"""The scene's objects in Habitat, matched to our own reading of the scene."""

import magnum as mn
import numpy as np
from habitat_sim.physics import ManagedBulletRigidObject, MotionType
from habitat_sim.sim import SimulatorBackend

from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.physics.habitat.dataset import handle
from clawback.core.scene.dataset import Scene


class Furniture:
    def __init__(self, backend: SimulatorBackend, scene: Scene, gravity_m_s2: float) -> None:
        objects = _match(backend, scene)
        self.index_by_id = {item.object_id: index for index, item in objects.items()}
        self._dynamic = [objects[index] for index in scene.dynamic]
        self.dynamic_ids = frozenset(item.object_id for item in self._dynamic)
        self._weights = [(item.apply_force, mn.Vector3(0, -gravity_m_s2, 0) * item.mass) for item in self._dynamic]
        self._centre = mn.Vector3()

    def apply_weights(self) -> None:
        for apply_force, weight in self._weights:
            apply_force(weight, self._centre)

    def poses(self) -> tuple[Floats, Floats]:
        """Positions (N, 3) and xyzw rotations (N, 4) of the dynamic objects."""
        positions = np.frombuffer(b"".join([item.translation for item in self._dynamic]), np.float32)
        rotations = np.frombuffer(b"".join([item.rotation.xyzw for item in self._dynamic]), np.float32)
        return positions.reshape(-1, 3), rotations.reshape(-1, 4)


def _match(backend: SimulatorBackend, scene: Scene) -> dict[int, ManagedBulletRigidObject]:
    """Habitat's objects by their index in `scene.instances`. Habitat passes over an object that it cannot load."""
    loaded = backend.get_rigid_object_manager().get_objects_by_handle_substring()
    objects = {}
    for index, instance in enumerate(scene.instances[1:], 1):
        item = loaded.get(handle(index))
        if item is None or (item.motion_type == MotionType.DYNAMIC) != (instance.motion == "DYNAMIC"):
            raise ClawbackError(
                f"Habitat-Sim did not load {instance.handle} of {scene.instance_file} as a {instance.motion} object. "
                "Set HABITAT_SIM_LOG=warning to see why, or use --engine mujoco."
            )
        objects[index] = item
    return objects
