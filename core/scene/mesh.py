"""Triangle meshes and their materials, as every loader returns them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from clawback.core.arrays import Floats, Ints

MAX_FILE_BYTES = 1 << 30
MAX_TRIANGLES = 10_000_000  # In one file, with every instance counted. The same bound holds for vertices.

Wrap = Literal["repeat", "clamp", "mirror"]


@dataclass(frozen=True)
class Texture:
    """Still encoded (PNG, JPEG, WebP, KTX2 or Basis), so that loading geometry decodes no image."""

    data: bytes | memoryview = field(repr=False)
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False  # Magnified without interpolation.


@dataclass(frozen=True)
class Material:
    base_color: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    texture: Texture | None = None
    double_sided: bool = False
    alpha_mode: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: float = 0.5
    unlit: bool = False


@dataclass(frozen=True)
class Mesh:
    """One primitive, with its node's transform applied. Faces wind counter-clockwise seen from outside."""

    vertices: Floats  # (V, 3) float32
    faces: Ints  # (F, 3) int32
    normals: Floats | None = None
    uv: Floats | None = None  # From the image's top left, with any texture transform applied.
    material: Material = field(default_factory=Material)
    colors: Floats | None = None  # (V, 4) float32, multiplying the material's colour.

    def transformed(self, transform: Floats) -> "Mesh":
        """Under a 4x4 matrix. A mirroring one flips the winding, so that outside stays outside."""
        linear = transform[:3, :3]
        normals = self.normals
        if normals is not None:
            normals = normals @ np.linalg.pinv(linear)
            normals = (normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)).astype(np.float32)
        return replace(
            self,
            vertices=(self.vertices @ linear.T + transform[:3, 3]).astype(np.float32),
            faces=self.faces[:, ::-1] if np.linalg.det(linear) < 0 else self.faces,
            normals=normals,
        )


def triangles_of(meshes: Sequence[Mesh]) -> Floats:
    """(F, 3, 3) corners."""
    return np.concatenate([np.zeros((0, 3, 3)), *(mesh.vertices[mesh.faces] for mesh in meshes)])


def area_vectors(triangles: Floats) -> Floats:
    """Outward normals as long as the triangles' areas."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
