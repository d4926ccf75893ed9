"""The paper's engine: half-physics on a patched Habitat-Sim. Importing this package does not import Habitat."""

import os
from typing import TYPE_CHECKING

from clawback.core.errors import MissingError
from clawback.core.scene.body import Body
from clawback.core.scene.dataset import Scene
from clawback.core.settings import PhysicsSettings

if TYPE_CHECKING:
    from clawback.core.physics.habitat.engine import HabitatSimulator

_WAY_OUT = (
    "Build Habitat-Sim 0.3.3 with Bullet and Clawback's patch, under Python 3.11 or later, and install Clawback in "
    "the same environment: docs/engines.md has the steps. A build with HumanCLAW's patch works too."
)


def require_habitat() -> None:
    """Raise `MissingError` unless a Habitat-Sim is installed that behaves as a patched one does."""
    for variable in ("HABITAT_SIM_LOG", "MAGNUM_LOG"):  # Habitat logs to stdout, where our results go.
        os.environ.setdefault(variable, "quiet")
    try:
        import habitat_sim
    except ImportError as error:
        state = "is not installed" if error.name == "habitat_sim" else f"cannot be imported ({error})"
        raise MissingError(f"Habitat-Sim {state}. {_WAY_OUT}") from None
    if not habitat_sim.built_with_bullet:
        raise MissingError(f"This Habitat-Sim was built without Bullet. {_WAY_OUT}")

    from clawback.core.physics.habitat.probe import missing_effects

    if missing := missing_effects():
        raise MissingError(f"This Habitat-Sim lacks the half-physics patch: {'; '.join(missing)}. {_WAY_OUT}")


def open_habitat(scene: Scene, body: Body, physics: PhysicsSettings) -> "HabitatSimulator":
    require_habitat()
    from clawback.core.physics.habitat.engine import HabitatSimulator

    return HabitatSimulator(scene, body, physics)
