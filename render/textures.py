"""Decoding texture images."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clawback.core.arrays import Pixels
from clawback.core.errors import ClawbackError
from clawback.core.scene.mesh import Mesh

MAX_TEXELS = 8192 * 8192
_BASIS_MAGIC = (b"\xabKTX 20\xbb", b"sB")


def distinct_images(meshes: Sequence[Mesh]) -> tuple[list[bytes | memoryview], list[int]]:
    """The encoded images, and each mesh's index among them, or -1."""
    known: dict[bytes | memoryview, int] = {}
    textures = [mesh.material.texture if mesh.uv is not None else None for mesh in meshes]
    indices = [known.setdefault(texture.data, len(known)) if texture else -1 for texture in textures]
    return list(known), indices


def decode_texture(data: bytes | memoryview, max_side: int, origin: Path) -> Pixels:
    """(height, width, 4) RGBA, top row first, halved until neither side is longer than `max_side`."""
    from PIL import Image, UnidentifiedImageError

    encoded = bytes(data)
    try:
        if encoded.startswith(_BASIS_MAGIC):
            image = Image.fromarray(_transcode(encoded, max_side))
        else:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(io.BytesIO(encoded), formats=("PNG", "JPEG", "WEBP"))
            _check_size(*image.size)
            image.draft("RGB", (max_side, max_side))
        if image.mode.startswith("I"):  # 16-bit grey, which converting would clip.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is not PNG, JPEG, WebP, KTX2 or Basis" if isinstance(error, UnidentifiedImageError) else error
        raise ClawbackError(f"Cannot decode a texture of {origin}: {cause}. Export the mesh again.") from None
    if (factor := 1 << ((max(image.size) - 1) // max_side).bit_length()) > 1:
        # Band by band, since Pillow would otherwise blacken the colour of transparent texels.
        image = Image.merge("RGBA", [band.reduce(factor) for band in image.split()])
    return np.asarray(image)


def _transcode(encoded: bytes, max_side: int) -> Pixels:
    import opengl_basisu

    texture = opengl_basisu.open(encoded)
    _check_size(texture.width, texture.height)
    level = next((n for n in range(texture.levels) if max(texture.level_size(n)) <= max_side), texture.levels - 1)
    return np.asarray(texture.transcode(opengl_basisu.Target.RGBA8, level).data, np.uint8)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_TEXELS:
        raise ValueError(f"it claims {width}x{height} texels, more than the limit of 8192x8192")
