"""The words that options choose from. It imports nothing heavy, so that the command line's help can list them."""

from typing import Literal, TypeAlias

Engine: TypeAlias = Literal["mujoco", "habitat"]
ContactChoice: TypeAlias = Literal["estimated", "replayed"]  # Where an import's contacts come from.
ExoCamera: TypeAlias = Literal["follow", "paper"]
ExportFormat: TypeAlias = Literal["humanclaw", "rerun"]
Breakdown: TypeAlias = Literal["category", "scene"]
Axis: TypeAlias = Literal["x", "y", "z"]
QuaternionOrder: TypeAlias = Literal["xyzw", "wxyz"]
