"""Textures that vertex colours can stand in for: plain paint, and palettes. Sampling is most of a fragment's cost."""

from dataclasses import replace

import numpy as np

from clawback.core.arrays import Floats, Ints, Pixels
from clawback.core.scene.mesh import Mesh, Texture

# In levels of 255, before lighting. H.264 at the default quality strays about as far.
_MAX_RMS_ERROR, _MAX_ERROR = 2.5, 16.0
_TRIAL_FACES, _MAX_SAMPLES = 64, 500_000


def baked(mesh: Mesh, image: Pixels) -> Mesh:
    """The mesh with its texture in its vertex colours, or else as it was."""
    texture = mesh.material.texture
    if texture is None or mesh.uv is None or mesh.material.alpha_mode != "OPAQUE":
        return mesh
    tint = _plain(image)
    if tint is None:
        tint = _sample(image, texture, mesh.uv)
        trial = mesh.faces[:: -(-len(mesh.faces) // _TRIAL_FACES)]
        if not all(_interpolates(image, texture, mesh.uv, tint, faces) for faces in (trial, mesh.faces)):
            return mesh
    colors = np.ones((len(mesh.vertices), 4), np.float32) if mesh.colors is None else mesh.colors.copy()
    colors[:, :3] *= tint / 255
    return replace(mesh, colors=colors, material=replace(mesh.material, texture=None))


def _plain(image: Pixels) -> Floats | None:
    glance = image[:: len(image) // 32 + 1, :: image.shape[1] // 32 + 1, :3]
    mean: Floats = glance.mean(axis=(0, 1), dtype=np.float32)
    return mean if _slight(glance - mean) and _slight(image[..., :3] - mean) else None


def _interpolates(image: Pixels, texture: Texture, uv: Floats, tint: Floats, faces: Ints) -> bool:
    """Tried at about one point for each texel that the faces cover."""
    a, b, c = uv[faces.T].astype(np.float64) * image.shape[1::-1]
    (u1, v1), (u2, v2) = (b - a).T, (c - a).T
    counts = 1 + np.abs(u1 * v2 - u2 * v1) / 2 + np.abs([u1, v1, u2, v2]).max(axis=0) / 4
    if not counts.sum() < _MAX_SAMPLES:
        return False
    corners = np.repeat(faces, counts.astype(np.intp), axis=0)
    weights = np.random.default_rng(0).dirichlet([1, 1, 1], len(corners)).astype(np.float32)
    points, expected = (np.einsum("nc,nck->nk", weights, values[corners]) for values in (uv, tint))
    return _slight(_sample(image, texture, points) - expected)


def _sample(image: Pixels, texture: Texture, uv: Floats) -> Floats:
    places = []
    for along, side, wrap in zip(uv.T, image.shape[1::-1], texture.wrap, strict=True):
        wrapped = along % 1 if wrap == "repeat" else 1 - np.abs(along % 2 - 1) if wrap == "mirror" else along
        places.append(np.clip(np.nan_to_num(wrapped * side), 0, side - 1).astype(np.intp))
    return image[places[1], places[0], :3].astype(np.float32)


def _slight(errors: Floats) -> bool:
    return bool(np.abs(errors).max() <= _MAX_ERROR and np.square(errors).mean() <= _MAX_RMS_ERROR**2)
