"""Assets as arrays that are ready to upload, cached on disk by content."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from clawback.core.arrays import Array, Floats, Ints, Pixels
from clawback.core.cache import cached_arrays
from clawback.core.files import digest, sha256_file
from clawback.core.scene.body import Body
from clawback.core.scene.mesh import Material, Mesh, Wrap
from clawback.core.scene.mesh_files import load_meshes, referenced_files
from clawback.render.soup import COLOR, NORMAL, POSITION, SURFACE, UV, Level, Soup
from clawback.render.textures import decode_texture

VERSION = 2
VERTEX = np.dtype([("position", "f4", 3), ("uv", "f4", 2), ("normal", "u1", 4), ("color", "u1", 4)])
WRAPS = get_args(Wrap)
SOLID_ALPHA = 0.98  # Above this, a blended surface hides what is behind it.
BODY_COLOR = (0.38, 0.92, 1.0, 1.0)
PELVIS_COLOR = (0.2, 0.55, 0.6, 1.0)

_CELL_M = 3.0
_MAX_CELLS_ACROSS = 32
_NOTHING = Mesh(np.zeros((1, 3), np.float32), np.zeros((1, 3), np.int32))


class Surface(NamedTuple):
    """What cannot change within one draw call. Colour can, as it is in the vertices."""

    image: int  # -1 for none.
    wrap_u: int
    wrap_v: int
    nearest: bool
    double_sided: bool
    unlit: bool
    blended: bool
    cutoff: float  # Fragments with less alpha are dropped.


@dataclass(frozen=True)
class Model:
    """One or more pieces, each at one or more levels of detail."""

    vertices: Array  # Of VERTEX.
    indices: Ints
    boxes: Floats  # (pieces, 2, 3)
    levels: Floats  # Rows of piece and error, in the model's units; finest first.
    draws: Ints  # Rows of level, surface, first index and index count.
    surfaces: Floats  # Rows of Surface.


_Parts = tuple[list[list[Level]], list[Surface]]


def load_object(path: Path, simplified: bool) -> Model:
    return _cached(_file_key(path), simplified, lambda: _pieces(load_meshes(path), simplified))


def model_of(meshes: Sequence[Mesh]) -> Model:
    """Untextured meshes that are in no file."""
    return _pack(*_pieces(meshes, simplified=False))


def load_stage(path: Path, local_from_asset: Floats, simplified: bool) -> Model:
    """In the stage's own frame, in metres, cut into pieces that are culled one by one."""

    def build() -> _Parts:
        soup, surfaces = _merge([mesh.transformed(local_from_asset) for mesh in load_meshes(path)])
        if simplified:
            from clawback.render.detail import without_redundancy

            soup = without_redundancy(soup)
        cells = soup.cells(max(_CELL_M, np.ptp(soup.box, axis=0).max() / _MAX_CELLS_ACROSS))
        return _with_levels(cells, simplified, joined=True), surfaces

    return _cached([_file_key(path), local_from_asset.tolist()], simplified, build)


def load_body(body: Body, simplified: bool) -> tuple[Model, list[int]]:
    """The body with a piece for each link that has a shape, and those links."""
    links = [index for index, link in enumerate(body.links) if link.visuals]

    def soup(link: int) -> Soup:
        material = Material(BODY_COLOR if link else PELVIS_COLOR)
        meshes = [mesh for shape in body.links[link].visuals for mesh in shape.meshes()]
        parts = [Soup.of(Mesh(mesh.vertices, mesh.faces, material=material), 0, smooth=True) for mesh in meshes]
        return Soup.join(parts or [Soup.of(_NOTHING, 0)])

    def build() -> _Parts:
        return _with_levels([soup(link) for link in links] or [Soup.of(_NOTHING, 0)], simplified), [
            _surface(Material(), -1)
        ]

    return _cached(body.digest, simplified, build), links


def load_images(path: Path, max_side: int) -> list[Pixels]:
    """The images that the surfaces of this file's model index."""

    def build() -> dict[str, Array]:
        images = _images(load_meshes(path))[0]
        return {str(index): decode_texture(data, max_side, path) for index, data in enumerate(images)}

    arrays = cached_arrays("images", digest(VERSION, _file_key(path), max_side), build)
    return [arrays[str(index)] for index in range(len(arrays))]


def _file_key(path: Path) -> list[str]:
    return [sha256_file(file) for file in (path, *referenced_files(path))]


def _images(meshes: Sequence[Mesh]) -> tuple[list[bytes | memoryview], list[int]]:
    """The distinct images, and each mesh's index among them, or -1."""
    known: dict[bytes | memoryview, int] = {}
    textures = [mesh.material.texture if mesh.uv is not None else None for mesh in meshes]
    indices = [known.setdefault(texture.data, len(known)) if texture else -1 for texture in textures]
    return list(known), indices


def _surface(material: Material, image: int) -> Surface:
    texture = material.texture if image >= 0 else None
    wrap_u, wrap_v = map(WRAPS.index, texture.wrap) if texture else (0, 0)
    cutoff = material.alpha_cutoff if material.alpha_mode == "MASK" else 0.0
    nearest, blended = bool(texture and texture.nearest), material.alpha_mode == "BLEND"
    return Surface(image, wrap_u, wrap_v, nearest, material.double_sided, material.unlit, blended, cutoff)


def _merge(meshes: Sequence[Mesh]) -> tuple[Soup, list[Surface]]:
    known: dict[Surface, int] = {}
    surfaces = [_surface(mesh.material, image) for mesh, image in zip(meshes, _images(meshes)[1], strict=True)]
    parts = [
        Soup.of(mesh, known.setdefault(surface, len(known))) for mesh, surface in zip(meshes, surfaces, strict=True)
    ]
    return Soup.join(parts), list(known)


def _pieces(meshes: Sequence[Mesh], simplified: bool) -> _Parts:
    soup, surfaces = _merge(meshes)
    if simplified and any(surface.double_sided for surface in surfaces):
        soup, surfaces = _without_hidden_backs(soup, surfaces)
    return _with_levels([soup], simplified), surfaces


def _without_hidden_backs(soup: Soup, surfaces: list[Surface]) -> tuple[Soup, list[Surface]]:
    """Exporters mark solid shapes as double-sided by default, which doubles the cost of drawing them."""
    from clawback.render.detail import closed_faces

    eligible = np.array([each.double_sided and not each.blended and not each.cutoff for each in surfaces])
    closed = closed_faces(soup) & eligible[soup.vertices[soup.faces[:, 0], SURFACE].astype(int)]
    vertices = soup.vertices.copy()
    vertices[np.unique(soup.faces[closed]), SURFACE] += len(surfaces)
    return Soup(vertices, soup.faces), surfaces + [each._replace(double_sided=False) for each in surfaces]


def _with_levels(pieces: list[Soup], simplified: bool, joined: bool = False) -> list[list[Level]]:
    if not simplified:
        return [[(0.0, piece.with_faces(piece.in_drawing_order().faces))] for piece in pieces]
    from clawback.render.detail import levels_of_detail

    return levels_of_detail(pieces, joined)


def _cached(key: object, simplified: bool, build: Callable[[], _Parts]) -> Model:
    def arrays() -> dict[str, Array]:
        with np.errstate(all="ignore"):
            return vars(_pack(*build()))

    return Model(**cached_arrays("model", digest(VERSION, key, simplified), arrays))


def _pack(pieces: list[list[Level]], surfaces: list[Surface]) -> Model:
    levels = [(piece, error) for piece, chain in enumerate(pieces) for error, _ in chain]
    soups = [soup for chain in pieces for _, soup in chain]
    whole = Soup.join(soups)
    surface = whole.vertices[whole.faces[:, 0], SURFACE].astype(np.int64)
    level = np.repeat(np.arange(len(soups)), [len(soup.faces) for soup in soups])
    starts = np.flatnonzero(np.diff(level * len(surfaces) + surface, prepend=-1))
    draws = np.stack([level[starts], surface[starts], 3 * starts, 3 * np.diff(starts, append=len(level))], axis=1)

    vertices = np.zeros(len(whole.vertices), VERTEX)
    vertices["position"], vertices["uv"] = whole.vertices[:, POSITION], whole.vertices[:, UV]
    vertices["normal"][:, :3] = np.rint(whole.vertices[:, NORMAL] * 127 + 127)
    vertices["color"] = np.rint(whole.vertices[:, COLOR] * 255)
    boxes = np.stack([chain[0][1].box for chain in pieces])
    return Model(vertices, whole.faces.ravel().astype(np.uint32), boxes, np.array(levels), draws, np.array(surfaces))
