"""A humanoid and a home that need no download. They are written as ordinary files, and loaded like any others."""

from clawback.core.scene.generated.home import GeneratedHome, write_home
from clawback.core.scene.generated.humanoid import write_body

__all__ = ["GeneratedHome", "write_body", "write_home"]
