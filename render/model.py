"""Assets as arrays that are ready to upload, cached on disk by content."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clawback.core.arrays import Array, Floats, Ints, Pixels
from clawback.core.cache import cached_arrays
from clawback.core.files import digest, sha256_file
from clawback.core.scene.body import Body
from clawback.core.scene.dataset import Instance
from clawback.core.scene.mesh import Mesh
from clawback.core.scene.mesh_files import load_meshes, referenced_files
from clawback.render.prepare import Parts, body_parts, object_parts, stage_parts
from clawback.render.soup import COLOR, NORMAL, POSITION, SURFACE, UV, Soup
from clawback.render.textures import decode_texture, distinct_images

VERSION = 9
VERTEX = np.dtype([("position", "f4", 3), ("uv", "f4", 2), ("normal", "u1", 4), ("color", "u1", 4)])

_STAGE_TEXTURE_SIDE, _OBJECT_TEXTURE_SIDES, _TEXELS_PER_M = 2048, (256, 1024), 1024
_MAX_TEXELS_A_FILE = 32 << 20
_ROOM_SIZED_M = 3.0


@dataclass(frozen=True)
class Model:
    """One or more pieces, each at one or more levels of detail."""

    vertices: Array  # Of VERTEX. A normal of zero length is unlit.
    indices: Ints
    boxes: Floats  # (pieces, 2, 3)
    levels: Floats  # Rows of piece and error, in the model's units; finest first.
    draws: Ints  # Rows of level, surface, first index and index count.
    surfaces: Floats  # Rows of Surface.


@dataclass(frozen=True, eq=False)
class Asset:
    """How to load a model and the images that its surfaces index. Nothing is read until one of these is called."""

    model: Callable[[], Model]
    images: Callable[[], list[Pixels]] = list


def object_asset(path: Path, longest_m: float, simplified: bool) -> Asset:
    """In the file's frame. `longest_m` is the longest side of its largest instance, and bounds its textures."""
    side = 1 << (int(np.clip(longest_m * _TEXELS_PER_M, *_OBJECT_TEXTURE_SIDES)) - 1).bit_length()
    small = bool(longest_m < _ROOM_SIZED_M)
    parts = functools.partial(object_parts, simplified=simplified, seen_from_outside=small)
    return _file_asset(path, side, ["object", simplified, small], parts)


def stage_asset(stage: Instance, simplified: bool) -> Asset:
    """In the stage's own frame."""

    def parts(meshes: tuple[Mesh, ...], images: list[Pixels]) -> Parts:
        return stage_parts([mesh.transformed(stage.local_from_asset) for mesh in meshes], images, simplified)

    return _file_asset(stage.render_asset, _STAGE_TEXTURE_SIDE, [stage.local_from_asset.tolist(), simplified], parts)


def body_asset(body: Body, links: list[int], simplified: bool) -> Asset:
    chosen = [body.links[link] for link in links]
    return Asset(functools.partial(_cached, [body.digest, links, simplified], lambda: body_parts(chosen, simplified)))


def _file_asset(path: Path, side: int, key: object, parts: Callable[[tuple[Mesh, ...], list[Pixels]], Parts]) -> Asset:
    def contents() -> list[object]:
        return [side, *map(sha256_file, (path, *referenced_files(path)))]

    def images(meshes: tuple[Mesh, ...] = ()) -> list[Pixels]:
        key = digest(VERSION, contents())
        arrays = cached_arrays("images", key, lambda: _decode(meshes or load_meshes(path), side, path))
        return [arrays[str(index)] for index in range(len(arrays))]

    def build() -> Parts:
        meshes = load_meshes(path)
        return parts(meshes, images(meshes) if any(mesh.material.texture for mesh in meshes) else [])

    return Asset(lambda: _cached([contents(), key], build), images)


def _decode(meshes: tuple[Mesh, ...], max_side: int, path: Path) -> dict[str, Array]:
    encoded = distinct_images(meshes)[0]
    share = math.isqrt(_MAX_TEXELS_A_FILE // max(len(encoded), 1))
    return {str(index): decode_texture(data, min(max_side, share), path) for index, data in enumerate(encoded)}


def _cached(key: object, build: Callable[[], Parts]) -> Model:
    def arrays() -> dict[str, Array]:
        with np.errstate(all="ignore"):  # Degenerate faces are common, and draw nothing.
            return vars(pack(build()))

    return Model(**cached_arrays("model", digest(VERSION, key), arrays))


def pack(parts: Parts) -> Model:
    levels = [(piece, error) for piece, chain in enumerate(parts.pieces) for error, _ in chain]
    soups = [soup for chain in parts.pieces for _, soup in chain]
    whole = Soup.join(soups)
    surface = whole.vertices[whole.faces[:, 0], SURFACE].astype(np.int64)
    level = np.repeat(np.arange(len(soups)), [len(soup.faces) for soup in soups])
    starts = np.flatnonzero(np.diff(level * len(parts.surfaces) + surface, prepend=-1))
    draws = np.stack([level[starts], surface[starts], 3 * starts, 3 * np.diff(starts, append=len(level))], axis=1)

    vertices = np.zeros(len(whole.vertices), VERTEX)
    vertices["position"], vertices["uv"] = whole.vertices[:, POSITION], whole.vertices[:, UV]
    vertices["normal"][:, :3] = np.rint(whole.vertices[:, NORMAL] * 127 + 127)
    vertices["color"] = np.rint(whole.vertices[:, COLOR] * 255)
    boxes = np.stack([chain[0][1].box for chain in parts.pieces])
    indices = whole.faces.ravel().astype(np.uint32)
    return Model(vertices, indices, boxes, np.array(levels), draws, np.array(parts.surfaces, np.float64))
