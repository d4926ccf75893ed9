"""Starting Habitat with Bullet and without a renderer."""

import json
import math
import tempfile
from pathlib import Path

import habitat_sim
from habitat_sim.sim import SimulatorBackend

from clawback.core.physics.habitat.dataset import write_dataset
from clawback.core.scene.dataset import Scene


def start_backend(scene: Scene | None, timestep_s: float) -> SimulatorBackend:
    """A weightless world. Friction and restitution are the stage's where its own config has none."""
    physics = {
        "physics_simulator": "bullet",
        # The paper's 0.0083333333, which in float32 is one bit short of 1/120.
        "timestep": math.floor(timestep_s * 1e10) / 1e10,
        "gravity": [0, 0, 0],
        "friction_coefficient": 1.0,
        "restitution_coefficient": 0.0,
    }
    config = habitat_sim.SimulatorConfiguration()
    config.enable_physics = True
    config.create_renderer = config.requires_textures = config.load_semantic_mesh = False
    with tempfile.TemporaryDirectory() as folder:
        files = write_dataset(scene, Path(folder)) if scene else ("default", "NONE")
        config.scene_dataset_config_file, config.scene_id = map(str, files)
        physics_file = Path(folder, "clawback.physics_config.json")
        physics_file.write_text(json.dumps(physics))
        config.physics_config_file = str(physics_file)
        return SimulatorBackend(config, None)
