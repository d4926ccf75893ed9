"""Everything that can change a trajectory, other than the assets and the agent."""

from typing import Annotated, TypeAlias

from pydantic import Field

from clawback.core.choices import Engine
from clawback.core.record import Record

ImageSide: TypeAlias = Annotated[int, Field(ge=16, le=4096)]
Gain: TypeAlias = Annotated[float, Field(ge=0, le=1)]

MAX_STEPS = 100_000


class PhysicsSettings(Record):
    """The half-physics contract; the defaults are the paper's."""

    fps: float = Field(default=30.0, gt=0)
    substeps: int = Field(default=4, ge=1, le=64)
    gravity_m_s2: float = 9.8
    root_gravity_scale: float = 1.0
    inherit_downward_velocity: bool = True
    horizontal_command_substeps: tuple[int, ...] = (0, 2)  # Substep 0 is always among them.
    max_turn_degrees: float = Field(default=30.0, gt=0)
    motor_gain: Gain = 1.0
    motor_gain_by_link: dict[str, Gain] = {
        "left_ankle": 0.1,
        "right_ankle": 0.1,
        "left_shoulder": 0.03,
        "right_shoulder": 0.03,
        "left_wrist": 0.1,
        "right_wrist": 0.1,
    }
    link_friction: float = Field(default=0.4, ge=0)
    # False only in imports of rollouts that HumanCLAW ran without metrics. Queries change Bullet's state.
    contact_queries: bool = True


class Settings(Record):
    profile: str = "default"
    engine: Engine = "mujoco"
    motion: str = "procedural"  # Or "learned", "imported", or a plug-in's name.
    motion_sha256: str | None = None  # Of the learned weights.
    seed: int = Field(default=0, ge=0)
    max_steps: int = Field(default=100, ge=0, le=MAX_STEPS)
    ego_size: tuple[ImageSide, ImageSide] = (448, 448)  # Width, height.
    exo_size: tuple[ImageSide, ImageSide] = (512, 512)
    physics: PhysicsSettings = PhysicsSettings()
