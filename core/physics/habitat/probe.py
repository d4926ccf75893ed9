"""Tells a patched Habitat-Sim from a stock one by experiment: no version string says which it is."""

import functools
import math
import tempfile
from pathlib import Path

import magnum as mn
from habitat_sim.physics import JointMotorSettings, ManagedBulletArticulatedObject
from habitat_sim.sim import SimulatorBackend

from clawback.core.physics.habitat.backend import start_backend

_STEP_S = 1 / 120
_MARGIN_M = 0.01
_CUBE = '<box size="1 1 1"/>'
_BALL = '<sphere radius="0.5"/>'
_INERTIAL = '<inertial><mass value="1"/><inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/></inertial>'


@functools.cache
def missing_effects() -> tuple[str, ...]:
    """What this build does that a patched one would not."""
    experiments = {
        "free bodies accelerate": _coasts,
        "joint motors brake": _motor_keeps_velocity,
        f"URDF collision margins are not {_MARGIN_M} m": _has_wide_margin,
    }
    missing = []
    for fault, holds in experiments.items():
        backend = start_backend(None, _STEP_S)
        try:
            if not holds(backend):
                missing.append(fault)
        finally:
            backend.close(True)
    return tuple(missing)


def _add(backend: SimulatorBackend, geometry: str) -> ManagedBulletArticulatedObject:
    """One shape, with a shapeless link on a ball joint at its centre."""
    with tempfile.TemporaryDirectory() as folder:
        urdf = Path(folder, "probe.urdf")
        urdf.write_text(
            f'<robot name="probe"><link name="base">{_INERTIAL}<collision><geometry>{geometry}</geometry></collision>'
            f'</link><link name="tip">{_INERTIAL}</link>'
            '<joint name="tip" type="spherical"><parent link="base"/><child link="tip"/></joint></robot>'
        )
        return backend.get_articulated_object_manager().add_articulated_object_from_urdf(str(urdf))


def _coasts(backend: SimulatorBackend) -> bool:
    body = _add(backend, _BALL)
    backend.set_gravity(mn.Vector3(0, -10, 0))
    backend.step_world(_STEP_S)
    return bool(body.root_linear_velocity.is_zero())


def _motor_keeps_velocity(backend: SimulatorBackend) -> bool:
    body = _add(backend, _BALL)
    (motor,) = body.existing_joint_motor_ids
    body.update_joint_motor(motor, JointMotorSettings(mn.Quaternion(), 1.0, mn.Vector3(), 0.0, math.inf))
    body.joint_velocities = [1.0, 0.0, 0.0]
    backend.step_world(_STEP_S)
    return bool(body.joint_velocities[0] > 0.5)


def _has_wide_margin(backend: SimulatorBackend) -> bool:
    """A margin rounds a cube's corners off, so a ball pressed onto one overlaps it by less."""
    overlap_m = 0.05
    _add(backend, _CUBE)
    _add(backend, _BALL).translation = mn.Vector3(0.5 + (0.5 - overlap_m) / math.sqrt(3))
    backend.perform_discrete_collision_detection()
    margins = [(overlap_m + p.contact_distance) / (math.sqrt(3) - 1) for p in backend.get_physics_contact_points()]
    return any(math.isclose(margin, _MARGIN_M, abs_tol=5e-4) for margin in margins)
