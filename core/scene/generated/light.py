"""Daylight baked into vertex colours, so that the home is as bright in any renderer."""

from dataclasses import replace

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.scene.mesh import Mesh

# On a surface that faces along X, up, along Z, and down.
OBJECT_LIGHT = (0.72, 1.0, 0.86, 0.5)
ROOM_LIGHT = (0.88, 1.0, 0.97, 0.7)


def baked(mesh: Mesh, light: tuple[float, float, float, float], shade: Floats | float = 1.0) -> Mesh:
    """`shade` dims each vertex further. What glows keeps its colour."""
    brightness = np.ones(len(mesh.vertices))
    if not mesh.material.unlit and mesh.normals is not None:
        x, y, z = mesh.normals.T
        brightness = shade * (light[0] * x * x + np.where(y > 0, light[1], light[3]) * y * y + light[2] * z * z)
    colors = np.column_stack([*[np.minimum(brightness, 1)] * 3, np.ones(len(brightness))])
    return replace(mesh, colors=colors, material=replace(mesh.material, unlit=True))
