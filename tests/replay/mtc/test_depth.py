"""Depths against closed forms, and against libigl on every sample."""

import dataclasses

import igl
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clawback.core import quaternion
from clawback.core.scene.assets import find_assets
from clawback.core.scene.mesh import Mesh, triangles_of
from clawback.core.scene.mesh_files import load_meshes
from clawback.jobs.mtc import recording_mtc
from clawback.replay.mtc import depth
from clawback.replay.mtc.depth import MovingBody, Obstacle, measure_penetration
from clawback.replay.mtc.obstacles import scene_obstacles
from clawback.replay.mtc.robot import link_meshes
from clawback.replay.mtc.samples import sample_body
from clawback.replay.mtc.surfaces import Solid, Stage

RADIUS = 0.1
UP = np.array([0.0, 0.0, 1.0])


def mesh(solid):
    return Mesh(np.asarray(solid.vertices, np.float32), np.asarray(solid.faces, np.int32))


def box(low, high):
    return mesh(trimesh.creation.box(bounds=[low, high]))


def quad(*corners):
    return Mesh(np.array(corners, np.float32), np.array([[0, 1, 2], [0, 2, 3]]))


def flipped(part):
    return Mesh(part.vertices, part.faces[:, ::-1])


def lidless(low, high):
    solid = trimesh.creation.box(bounds=[low, high])
    return Mesh(np.asarray(solid.vertices, np.float32), solid.faces[solid.face_normals[:, 2] < 0.5])


def stage(*meshes):
    surface = Stage(meshes)
    return Obstacle("stage", surface.bounds_m, np.zeros(3), quaternion.IDENTITY, lambda: surface)


def thing(*meshes, position=(0, 0, 0), rotation=quaternion.IDENTITY, name="thing"):
    corners, surface = triangles_of(meshes).reshape(-1, 3), Solid(meshes)
    bounds = np.stack([corners.min(axis=0), corners.max(axis=0)])
    return Obstacle(name, bounds, np.array(position, float), np.array(rotation, float), lambda: surface)


def ball_at(centres):
    samples = sample_body([[mesh(trimesh.creation.icosphere(3, RADIUS))]], "ball")
    rotations = np.tile(quaternion.IDENTITY, (len(centres), 1, 1))
    return MovingBody(["ball"], samples, np.array(centres, float)[:, None], rotations, UP)


def depths(centres, *obstacles):
    return measure_penetration(ball_at(centres), obstacles).depth_m


def world_points(body, frames=slice(None)):
    points = body.samples.points
    rotations = quaternion.normalize(body.rotation_xyzw[frames])[:, points.link]
    return body.position_m[frames][:, points.link] + quaternion.rotate(rotations, points.centre_m)


FLOOR = quad((-5, -5, 0), (5, -5, 0), (5, 5, 0), (-5, 5, 0))
WALL = quad((2, -1, 0), (2, -1, 3), (2, 1, 3), (2, 1, 0))  # Faces -x.


@pytest.mark.parametrize("kind", [stage, thing])
def test_a_sphere_in_a_box(kind):
    centres = [(1.2, 0, 0), (1.07, 0, 0), (1.0, 0, 0), (0.5, 0, 0), (1.1, 1.1, 0), (1.07, 0, 0)]
    found = measure_penetration(ball_at(centres), [kind(box((-1, -1, -1), (1, 1, 1)))])
    assert found.depth_m == pytest.approx([0, 0.03, 0.1, 0.6, 0, 0.03], abs=1e-6)
    expected = {"r_col": 4 / 6, "d_max": 0.6, "d_cond": 0.76 / 4, "i_pd": 0.76 / 6}
    assert {key: found.values()[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert [(e.first_frame, e.frame, e.last_frame, e.link) for e in found.events] == [
        (1, 3, 3, "ball"),
        (5, 5, 5, "ball"),
    ]


def test_no_penetration_is_zero_throughout():
    found = measure_penetration(ball_at([(0, 0, 1)]), [stage(FLOOR)])
    assert set(found.values().values()) == {0.0}
    assert found.events == ()


def l_prism():
    outline = np.array([(1, 1), (1, 3), (0, 3), (0, 0), (3, 0), (3, 1)], float)
    return mesh(trimesh.creation.extrude_triangulation(outline, [(0, n, n + 1) for n in range(1, 5)], 2.0))


def test_an_l_shaped_solid_is_not_its_hull():
    centres = [(1.5, 1.5, 1), (1.06, 2, 1), (0.5, 2, 1)]
    assert depths(centres, thing(l_prism())) == pytest.approx([0, 0.04, 0.5], abs=1e-6)


@pytest.mark.parametrize("shell", [[], [box((-1, -1, -1), (4, 4, 3))]], ids=["bare", "hollowed out of a block"])
def test_an_l_shaped_room(shell):
    centres = [(0.5, 2, 1), (0.94, 2, 1), (1.5, 2.5, 1), (0.8, 0.8, 1)]
    assert depths(centres, stage(flipped(l_prism()), *shell)) == pytest.approx([0, 0.04, 0.6, 0], abs=1e-4)


def test_the_crease_outside_a_room_is_behind_it():
    room = Stage([flipped(box((0, 0, 0), (2, 2, 2)))])
    points = np.array([[-0.3, -0.4, 1.0], [-0.1, -0.2, -0.2], [0.1, 0.1, 0.1]])
    assert room.depth(points) == pytest.approx([0.5, 0.3, 0], abs=1e-4)


def test_furniture_in_an_inward_facing_room():
    scene = stage(flipped(box((-3, -3, 0), (3, 3, 3))), box((0, 0, 0), (1, 1, 2)))
    assert depths([(-1, -1, 1), (-0.05, 0.5, 1)], scene) == pytest.approx([0, 0.05], abs=1e-6)


@pytest.mark.parametrize("kind", [stage, thing])
def test_an_open_box(kind):
    centres = [(0, 0, 0), (1.05, 0, 0), (0, 0, 1.3), (0, 0, 4)]
    assert depths(centres, kind(lidless((-1, -1, -1), (1, 1, 1)))) == pytest.approx([1.0, 0.05, 0, 0], abs=1e-6)


@pytest.mark.parametrize("kind", [stage, thing])
def test_where_boxes_overlap_is_inside(kind):
    both = kind(box((-1, -1, -1), (1, 1, 1)), box((0, -2, -2), (3, 2, 2)))
    assert depths([(0.3, 0, 0), (3.2, 0, 0)], both) == pytest.approx([0.4, 0], abs=1e-6)


def test_a_mirrored_instance_keeps_its_inside():
    mirrored = box((0, 0, 0), (1, 1, 1)).transformed(np.diag([-1.0, 1, 1, 1]))
    assert depths([(0.05, 0.5, 0.5)], thing(mirrored)) == pytest.approx([0.05], abs=1e-6)


def test_a_single_sided_floor_and_wall():
    centres = [(0, 0, 1), (0, 0, 0.08), (1.95, 0, 1), (2.2, 0, 1), (2.3, 1.3, 1), (6, 0, -0.5), (0, 0, -0.4)]
    found = measure_penetration(ball_at(centres), [stage(FLOOR, WALL)])
    assert found.depth_m == pytest.approx([0, 0.02, 0.05, 0.3, 0, 0, 0.5], abs=1e-6)
    assert found.depth_without_ground_m[:6] == pytest.approx([0, 0, 0.05, 0.3, 0, 0], abs=1e-6)


def test_a_wall_with_two_faces_back_to_back_has_no_behind():
    back = quad(*WALL.vertices[[1, 0, 3, 2]])
    assert not depths([(1.5, 0, 1), (2.5, 0, 1)], stage(FLOOR, WALL, back)).any()


def test_the_ground_is_told_from_clutter():
    tiles = [box((x, -1, -0.1), (x + 0.05, 1, 0)) for x in np.arange(-0.2, 0.2, 0.05)]
    scene = [stage(*tiles, box((2, -1, 0), (3, 1, 1))), thing(box((4, -1, 0), (6, 1, 0.02)), name="rug")]
    found = measure_penetration(ball_at([(0, 0, 0.06), (1.93, 0, 0.5), (5, 0, 0.115)]), scene)
    assert found.depth_m.all()
    assert found.depth_without_ground_m == pytest.approx([0, 0.03, 0], abs=1e-6)
    assert [(event.object, event.ground) for event in found.events] == [
        ("stage", True),
        ("stage", False),
        ("rug", True),
    ]


def test_a_dynamic_object_counts_where_it_was():
    turned = Rotation.from_euler("z", 90, degrees=True).as_quat()
    positions, rotations = [(0, 1, 0), (0, 1, 0), (np.nan,) * 3], [quaternion.IDENTITY, turned, (np.nan,) * 4]
    plank = thing(box((-0.95, -0.3, -0.3), (0.95, 0.3, 0.3)), position=positions, rotation=rotations)
    assert depths([(0, 0, 0)] * 3, plank) == pytest.approx([0, 0.05, 0], abs=1e-6)


@given(st.integers(0, 10_000), st.sampled_from([stage, thing]), st.booleans())
def test_dropping_samples_changes_no_depth(seed, kind, opened):
    random = np.random.default_rng(seed)
    make = lidless if opened else box
    obstacle = kind(*(make(low, low + random.uniform(0.3, 1.5, 3)) for low in random.uniform(-1, 0, (3, 3))))
    path = np.cumsum(random.normal(0, 0.06, (40, 3)), axis=0)
    body = ball_at(path)
    body = dataclasses.replace(
        body,
        link_names=["a", "b"],
        samples=sample_body([[box((-0.1, -0.1, -0.1), (0.1, 0.1, 0.1))]] * 2, "pair"),
        position_m=np.stack([path, path + np.array([0, 0, 0.7])], axis=1),
        rotation_xyzw=quaternion.normalize(random.normal(size=(40, 2, 4))),
    )
    points = world_points(body)
    every = obstacle.surface().depth(points.reshape(-1, 3)).reshape(40, -1)
    every[((points < obstacle.bounds_m[0]) | (points > obstacle.bounds_m[1])).any(axis=2)] = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(depth, "_WORTH_PROBING", 0)
        patch.setattr(depth, "_BATCH_SAMPLES", 25 * len(body.samples))
        assert measure_penetration(body, [obstacle]).depth_m == pytest.approx(every.max(axis=1), abs=2e-6)


def test_samples_lie_on_the_surface_at_the_stated_density():
    points = sample_body([[], [box((0, 0, 0), (1, 1, 1))]], "cube", 500).points
    assert len(points.link) == 3000
    assert set(points.link) == {1}
    assert np.abs(points.centre_m - 0.5).max(axis=1) == pytest.approx(0.5)
    assert np.bincount(np.abs(points.centre_m - 0.5).argmax(axis=1)) == pytest.approx(1000, rel=0.06)


def test_the_house_agrees_with_libigl(imported, fixture_assets):
    """On the deepest frames and a spread of others, against everything near the body as one mesh."""
    recording = imported("house_ep0_tv")
    header, poses = recording.header, recording.poses()
    assets = find_assets(header.assets, header.episode.scene_id, recording.folder, fixture_assets)
    found = recording_mtc(recording, fixture_assets).penetration
    samples = sample_body(link_meshes(assets.body.links), "body")
    assert found.samples == len(samples) >= 2200
    body = MovingBody((), samples, *assets.body.skeleton.link_poses(poses), UP)
    frames = [*np.argsort(-found.depth_m)[:36:3], *range(0, 1500, 300)]
    for frame, points in zip(frames, world_points(body, frames), strict=True):
        near = []
        for instance, placed in zip(
            assets.scene.instances, scene_obstacles(assets.scene, header.world, poses), strict=True
        ):
            position, rotation = (v[frame] if v.ndim > 1 else v for v in (placed.position_m, placed.rotation_xyzw))
            if (
                np.linalg.norm(position - points.mean(axis=0)) < 1.2 + np.linalg.norm(instance.half_extents_m)
                or not near
            ):
                transform = quaternion.to_transform(position, rotation) @ instance.local_from_asset
                near += [part.transformed(transform) for part in load_meshes(instance.render_asset)]
        vertices = triangles_of(near).reshape(-1, 3)
        faces = np.arange(len(vertices)).reshape(-1, 3)
        inside = igl.fast_winding_number(vertices, faces, points) > 0.5
        distances = igl.signed_distance(points, vertices, faces, igl.SIGNED_DISTANCE_TYPE_UNSIGNED)[0]
        assert found.depth_m[frame] == pytest.approx((distances * inside).max(), abs=1e-5)
    assert found.depth_m.max() > 0.005
