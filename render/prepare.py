"""From meshes to pieces with levels of detail. `simplified` allows changes that a video cannot show."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from clawback.core.arrays import Pixels
from clawback.core.scene.mesh import Material, Mesh, Wrap
from clawback.core.scene.urdf import Link
from clawback.render.baking import baked
from clawback.render.soup import SURFACE, Level, Soup
from clawback.render.textures import distinct_images

WRAPS = get_args(Wrap)
BODY_COLOR = (0.33, 0.9, 1.0, 1.0)
PELVIS_COLOR = (0.17, 0.47, 0.52, 1.0)

_BODY_CREASE_COSINE = 0.7  # Limbs of few faces look round, and the caps that end them do not bleed into them.
_CELL_M = 3.0
_MAX_CELLS_ACROSS = 32
_NOTHING = Mesh(np.zeros((1, 3), np.float32), np.zeros((1, 3), np.int32))


class Surface(NamedTuple):
    """What cannot change within one draw call. Colour can, as it is in the vertices."""

    image: int = -1
    wrap_u: int = 0
    wrap_v: int = 0
    nearest: int = False
    double_sided: int = False
    blended: int = False
    cutoff: float = 0.0  # Fragments with less alpha are dropped.


class Parts(NamedTuple):
    pieces: list[list[Level]]
    surfaces: list[Surface]


def object_parts(meshes: Sequence[Mesh], images: Sequence[Pixels], simplified: bool, seen_from_outside: bool) -> Parts:
    soup, surfaces = _merge(meshes, images, simplified)
    if simplified and seen_from_outside and any(surface.double_sided for surface in surfaces):
        soup, surfaces = _without_hidden_backs(soup, surfaces)
    return Parts(_with_levels([soup], simplified), surfaces)


def stage_parts(meshes: Sequence[Mesh], images: Sequence[Pixels], simplified: bool) -> Parts:
    """The meshes are in metres, and are cut into cells that are culled one by one."""
    soup, surfaces = _merge(meshes, images, simplified)
    if simplified:
        from clawback.render.detail import without_redundancy

        soup = without_redundancy(soup)
    cells = soup.cells(max(_CELL_M, np.ptp(soup.box, axis=0).max() / _MAX_CELLS_ACROSS))
    return Parts(_with_levels(cells, simplified, joined=True), surfaces)


def body_parts(links: Sequence[Link], simplified: bool) -> Parts:
    """A piece for each link, in HumanCLAW's colours whatever the URDF says."""

    def soup(link: Link) -> Soup:
        material = Material(PELVIS_COLOR if link.name == "pelvis" else BODY_COLOR)
        meshes = [mesh for shape in link.visuals for mesh in shape.meshes()] or [_NOTHING]
        return Soup.join(
            [
                Soup.of(Mesh(each.vertices, each.faces, each.normals, None, material), 0, _BODY_CREASE_COSINE)
                for each in meshes
            ]
        )

    return Parts(_with_levels([soup(link) for link in links], simplified), [Surface()])


def _merge(meshes: Sequence[Mesh], images: Sequence[Pixels], bake: bool) -> tuple[Soup, list[Surface]]:
    surfaces: dict[Surface, int] = {}
    parts = []
    for mesh, image in zip(meshes, distinct_images(meshes)[1], strict=True):
        mesh = baked(mesh, images[image]) if bake and image >= 0 else mesh
        parts.append(Soup.of(mesh, surfaces.setdefault(_surface(mesh.material, image), len(surfaces))))
    return Soup.join(parts), list(surfaces)


def _surface(material: Material, image: int) -> Surface:
    cutoff = material.alpha_cutoff if material.alpha_mode == "MASK" else 0.0
    plain = Surface(double_sided=material.double_sided, blended=material.alpha_mode == "BLEND", cutoff=cutoff)
    if image < 0 or material.texture is None:
        return plain
    wrap_u, wrap_v = map(WRAPS.index, material.texture.wrap)
    return plain._replace(image=image, wrap_u=wrap_u, wrap_v=wrap_v, nearest=material.texture.nearest)


def _without_hidden_backs(soup: Soup, surfaces: list[Surface]) -> tuple[Soup, list[Surface]]:
    """Exporters mark solid shapes as double-sided by default, which doubles the cost of drawing them."""
    from clawback.render.detail import closed_faces

    eligible = np.array([each.double_sided and not each.blended and not each.cutoff for each in surfaces], bool)
    closed = closed_faces(soup) & eligible[soup.vertices[soup.faces[:, 0], SURFACE].astype(int)]
    vertices = soup.vertices.copy()
    vertices[np.unique(soup.faces[closed]), SURFACE] += len(surfaces)
    return Soup(vertices, soup.faces), surfaces + [each._replace(double_sided=False) for each in surfaces]


def _with_levels(pieces: list[Soup], simplified: bool, joined: bool = False) -> list[list[Level]]:
    if not simplified:
        return [[(0.0, piece.with_faces(piece.in_drawing_order().faces))] for piece in pieces]
    from clawback.render.detail import levels_of_detail

    return levels_of_detail(pieces, joined)
