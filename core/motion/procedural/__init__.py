"""Motion for every skill from curves and leg inverse kinematics, for any SMPL-X body and with no weights."""

from clawback.core.motion.procedural.generator import ProceduralMotion

__all__ = ["ProceduralMotion"]
