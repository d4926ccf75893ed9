import shutil

import numpy as np
import pytest

from clawback.core.errors import ClawbackError
from clawback.core.scene.body import load_body
from clawback.core.scene.skeleton import LINK_INDEX
from clawback.core.scene.urdf import load_urdf


def test_every_sample_urdf_loads_as_a_tree_with_its_primitives(fixtures):
    for path in (fixtures / "formats" / "urdf").glob("*.urdf"):
        robot = load_urdf(path)
        order = list(robot.links)
        assert all(order.index(joint.parent) < order.index(joint.child) for joint in robot.joints), path
        shapes = [shape for link in robot.links.values() for shape in link.visuals + link.collisions if not shape.path]
        assert all(len(shape.meshes()[0].faces) >= 12 for shape in shapes)


def test_roll_is_applied_before_pitch_and_yaw(tmp_path):
    (path := tmp_path / "bar.urdf").write_text(
        '\ufeff<robot><link name="a"><visual><origin rpy="1.5707963 0 1.5707963" xyz="0 0 5"/>'
        '<geometry><box size="1 2 4"/></geometry></visual></link></robot>'
    )
    vertices = load_urdf(path).links["a"].visuals[0].meshes()[0].vertices
    np.testing.assert_allclose(vertices.max(axis=0), [2, 0.5, 6], atol=1e-5)


@pytest.mark.parametrize("name", ["body/neutral_beta0_handmerged.urdf", "body-fingers/neutral_beta0.urdf"])
def test_both_benchmark_bodies_load(humanclaw, name):
    np.testing.assert_allclose(load_body(humanclaw / name).pelvis_offset_m, [-0.003, 0.012, -0.351], atol=5e-4)


def test_forward_kinematics_matches_habitats_links_up_to_their_lag(humanclaw, imported):
    recording, truth = imported("flat_ep0_couch"), np.load(humanclaw / "truth" / "flat_ep0_couch" / "truth.npz")
    positions, _ = recording.header.skeleton.link_poses(recording.poses())
    errors = np.linalg.norm(
        positions[:, [LINK_INDEX[n] for n in truth["link_names"]]] - truth["link_positions"], axis=-1
    )
    assert np.median(errors) < 0.007 and errors.max() < 0.055


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("left_knee", "left_shin", "left_knee, left_shin"),
        ('type="spherical"', 'type="revolute"', "does not fit the SMPL-X tree"),
        ("</robot>", "", "not a usable URDF"),
        ('<parent link="spine1"', '<parent link="spine3"', "one tree"),
    ],
)
def test_a_bad_body_is_explained(tmp_path, own_body, old, new, message):
    path = shutil.copytree(own_body.urdf.parent, tmp_path / "body") / own_body.urdf.name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ClawbackError, match=message):
        load_body(path)
