"""Tileable patterns and small pictures. The patterns are grey, and take their colour from the material."""

import functools
import struct
import zlib

import numpy as np
from numpy.typing import ArrayLike

from clawback.core.arrays import Floats
from clawback.core.scene.mesh import Material, Texture


def rgb(colour: str) -> Floats:
    return np.array([byte / 255 for byte in bytes.fromhex(colour)])


def paint(colour: str, texture: Texture | None = None) -> Material:
    red, green, blue = (round(value, 4) for value in rgb(colour).tolist())
    return Material((red, green, blue, 1.0), texture)


def glow(colour: str = "ffffff", texture: Texture | None = None) -> Material:
    return Material(paint(colour).base_color, texture, unlit=True)


@functools.cache
def fabric() -> Texture:
    return _png(0.9 + 0.06 * _noise(1, 128, 128, 128) + 0.04 * _noise(2, 128, 16, 16))


@functools.cache
def wood() -> Texture:
    return _png(0.8 + 0.12 * _noise(3, 128, 24, 2) + 0.08 * _noise(4, 128, 128, 6))


@functools.cache
def planks() -> Texture:
    y, x = np.mgrid[:256, :256]
    row = y // 32
    along = (x + row * 160 + row % 3 * 24) % 256
    tone = 0.86 + 0.1 * _noise(5, 8, 8, 8)[row, 0] + 0.07 * (_noise(6, 256, 128, 5)[y, along] - 0.5)
    return _png(tone * np.where((y % 32 == 0) | (along == 0), 0.78, 1.0))


@functools.cache
def tiles() -> Texture:
    y, x = np.mgrid[:256, :256]
    tone = 0.9 + 0.06 * _noise(7, 4, 4, 4)[y // 64, x // 64] + 0.04 * _noise(8, 256, 12, 12)
    return _png(np.where((y % 64 == 0) | (x % 64 == 0), 0.68, tone))


@functools.cache
def stripes() -> Texture:
    return _png(0.93 + 0.04 * (np.arange(128) % 16 < 8) + 0.03 * _noise(9, 128, 64, 64))


@functools.cache
def rug(ground: str, pattern: str) -> Texture:
    y, x = np.abs(np.mgrid[:192, :192] - 95.5)
    rim = np.maximum(x, y)
    lattice = np.abs(np.abs(x % 24 - 12) + np.abs(y % 32 - 16) * 0.75 - 12) < 1.1
    woven = np.where(rim > 76, (rim < 80) | (np.abs(rim - 87) < 1.5), lattice)
    return _png(_mix(rgb(ground), rgb(pattern), woven) * (0.92 + 0.08 * _noise(10, 192, 192, 192))[..., None])


@functools.cache
def landscape(zenith: str, horizon: str, land: str, seed: int) -> Texture:
    """Three ranges of hills under a sun."""
    y, x = (np.mgrid[:96, :96] + 0.5) / 96
    image = _mix(rgb(zenith), rgb(horizon), np.minimum(y / 0.6, 1))
    image = _mix(image, rgb("fff6dc"), np.clip((0.08 - np.hypot(x - 0.68, y - 0.28)) * 96, 0, 1))
    for depth in range(3):
        ridge = 0.42 + 0.17 * depth + 0.2 * _noise(seed * 3 + depth, 96, 1, 4 - depth // 2)
        hill = _mix(rgb(horizon), rgb(land), 0.4 + 0.3 * depth)
        image = _mix(image, hill, np.clip((y - ridge) * 96, 0, 1))
    return _png(image)


def _mix(first: Floats, second: Floats, share: ArrayLike) -> Floats:
    return first + (second - first) * np.asarray(share, np.float64)[..., None]


def _noise(seed: int, size: int, rows: int, columns: int) -> Floats:
    """A square of values from 0 to 1, eased between those of a random grid that wraps around."""
    image: Floats = np.random.default_rng(seed).random((rows, columns))
    for cells in (rows, columns):
        cell, share = np.divmod(np.arange(size) * cells, size)
        eased = (share / size) * (share / size) * (3 - 2 * share / size)
        image = _mix(image[cell], image[(cell + 1) % cells], eased).T
    return image


def _png(image: Floats) -> Texture:
    """Left uncompressed, because compressors differ between machines and the files' hashes must not."""
    height, width = image.shape[:2]
    rows = np.pad((np.clip(image, 0, 1) * 255).round().astype(np.uint8).reshape(height, -1), ((0, 0), (1, 0)))
    stored = b"".join(
        struct.pack("<BHH", index == height - 1, len(row), len(row) ^ 0xFFFF) + row.tobytes()
        for index, row in enumerate(rows)
    )
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2 if image.ndim == 3 else 0, 0, 0, 0),
        b"IDAT\x78\x01" + stored + struct.pack(">I", zlib.adler32(rows.tobytes())),
        b"IEND",
    )
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return Texture(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
