"""Triangle meshes and their materials, as every loader returns them."""

from dataclasses import dataclass, field, replace

import numpy as np

from clawback.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Texture:
    """Still encoded (PNG, JPEG or KTX2), so that loading geometry decodes no image."""

    data: bytes | memoryview


@dataclass(frozen=True)
class Material:
    base_color: tuple[float, float, float, float] = (1.0, 1.0, 1.0, 1.0)
    texture: Texture | None = None
    double_sided: bool = False


@dataclass(frozen=True)
class Mesh:
    """One primitive, with its node's transform applied. Faces wind counter-clockwise seen from outside."""

    vertices: Floats  # (V, 3) float32
    faces: Ints  # (F, 3) int32
    normals: Floats | None = None
    uv: Floats | None = None
    material: Material = field(default_factory=Material)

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
