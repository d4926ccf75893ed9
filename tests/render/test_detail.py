import igl
import numpy as np
import trimesh
from gltf_files import SQUARE, SQUARE_UV
from hypothesis import given
from hypothesis import strategies as st

from clawback.core.scene.mesh import Material, Mesh, Texture
from clawback.render import detail
from clawback.render.baking import baked
from clawback.render.soup import POSITION, UV, Soup

TEXTURED = Material(texture=Texture(b""))


def soup_of(solid, uv=None):
    return Soup.of(Mesh(np.float32(solid.vertices), np.int32(solid.faces), None, uv, TEXTURED), 0)


def solid_of(soup):
    return trimesh.Trimesh(soup.vertices[:, POSITION], soup.faces)


def farthest(points, solid):
    return np.sqrt(
        igl.point_mesh_squared_distance(np.array(points), np.array(solid.vertices), np.array(solid.faces))[0].max()
    )


def test_levels_stay_closed_and_near_the_original():
    pole = trimesh.creation.cylinder(0.02, 3, sections=24)
    for solid in (trimesh.creation.icosphere(4), trimesh.creation.torus(1, 0.2), pole.subdivide().subdivide()):
        (levels,) = detail.levels_of_detail([soup_of(solid)], joined=False)
        assert len(levels[-1][1].faces) < len(solid.faces) / 10
        for error, soup in levels[1:-1]:
            assert farthest(solid.vertices, solid_of(soup)) < 2 * error
            assert not detail._edges(solid_of(soup).faces)[1].any()


def test_thin_leaves_do_not_wither_beside_something_large():
    leaf = trimesh.creation.icosphere(1).apply_scale((0.02, 0.3, 0.002))
    leaves = [leaf.copy().apply_translation((0.1 * n, 1, 0)) for n in range(8)]
    (levels,) = detail.levels_of_detail([soup_of(trimesh.util.concatenate([trimesh.creation.box(), *leaves]))], False)
    solid = solid_of([soup for error, soup in levels if error < 0.06][-1])
    assert len(levels) > 1 and solid.area_faces[solid.triangles_center[:, 1] > 0.6].sum() > 0.6 * 8 * leaf.area


def test_a_divided_box_becomes_a_box_again_with_its_texture_in_place():
    solid = trimesh.creation.box((4, 3, 2)).subdivide().subdivide().subdivide()
    soup = detail.without_redundancy(soup_of(solid, np.float32(solid.vertices[:, :2])))
    assert len(soup.faces) == 12 and np.isclose(solid_of(soup).volume, 24)
    assert (soup.vertices[:, UV] == soup.vertices[:, :2]).all()


def test_a_flat_sheet_keeps_what_its_texture_needs():
    sheet = trimesh.Trimesh(*trimesh.remesh.subdivide_to_size(SQUARE, [[0, 1, 2], [2, 1, 3]], 0.2))
    straight, warped = (soup_of(sheet, np.float32(uv)) for uv in (sheet.vertices[:, :2], sheet.vertices[:, :2] ** 3))
    assert len(detail.without_redundancy(straight).faces) == 2
    assert len(detail.without_redundancy(warped).faces) > 100


def test_any_mix_of_levels_of_joined_cells_is_closed(monkeypatch):
    monkeypatch.setattr(detail, "_MAX_FACES", 300)
    chains = detail.levels_of_detail(soup_of(trimesh.creation.icosphere(4, 2)).cells(2.0), joined=True)
    mixed = solid_of(Soup.join([chain[-(index % 2)][1] for index, chain in enumerate(chains)]))
    assert len(mixed.faces) < 4500 and not detail._edges(mixed.faces)[1].any()


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([0, 1e-30, 1, 1e30]))
def test_any_tangle_of_triangles_is_simplified_without_error(seed, points, scale):
    random = np.random.default_rng(seed)
    vertices = np.float32(random.integers(0, 3, (points, 3)) * scale)
    mesh = Mesh(
        vertices, np.int32(random.integers(0, points, (200, 3))), None, np.float32(random.random((points, 2))), TEXTURED
    )
    with np.errstate(all="ignore"):
        (levels,) = detail.levels_of_detail([Soup.of(mesh, 0)], joined=False)
    assert all(len(soup.faces) and soup.faces.max() < len(soup.vertices) for _, soup in levels)


def test_only_outward_closed_shells_count_as_closed():
    whole, inverted, opened = (trimesh.creation.box().apply_translation([3 * n, 0, 0]) for n in range(3))
    inverted.invert()
    opened.update_faces(np.arange(12) > 0)
    closed = detail.closed_faces(soup_of(trimesh.util.concatenate([whole, inverted, opened])))
    assert closed.tolist() == [True] * 12 + [False] * 23


def test_only_textures_that_vertex_colours_can_show_are_baked():
    mesh = Mesh(SQUARE, np.array([[0, 1, 2], [2, 1, 3]]), None, SQUARE_UV * 0.98 + 0.01, TEXTURED)
    plain = np.full((128, 128, 4), 102, np.uint8)
    ramp, spotted = plain + np.arange(128, dtype=np.uint8)[:, None], plain.copy()
    spotted[60:64, 30:34] = 0
    assert np.allclose(baked(mesh, plain).colors, [0.4, 0.4, 0.4, 1]) and baked(mesh, plain).material.texture is None
    assert np.allclose(baked(mesh, ramp).colors[:, 0] * 255, [103, 103, 228, 228])
    assert baked(mesh, spotted) is mesh
