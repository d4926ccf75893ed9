"""Choosing an engine. Neither is imported until it is asked for."""

from clawback.core.protocols import Simulator
from clawback.core.scene.assets import Assets
from clawback.core.settings import Settings


def open_simulator(assets: Assets, settings: Settings) -> Simulator:
    """Raises `MissingError`, saying how to get it, if the engine is not installed."""
    if settings.engine == "habitat":
        from clawback.core.physics.habitat import open_habitat

        return open_habitat(assets.scene, assets.body, settings.physics)
    from clawback.core.physics.mujoco.simulator import MujocoSimulator

    return MujocoSimulator(assets, settings.physics)
