import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from clawback.core import quaternion
from clawback.core.frames import (
    WORLD_FROM_MOTION_XYZW,
    WORLD_FROM_TRAJECTORY_XYZW,
    world_from_motion,
    world_from_trajectory,
)

rotvecs = st.tuples(*[st.floats(-1.8, 1.8)] * 3)


def same(xyzw, rotation):
    return (Rotation.from_quat(xyzw).inv() * rotation).magnitude() < 1e-9


@given(rotvecs, rotvecs)
def test_every_function_agrees_with_scipy(first, second):
    a, b = quaternion.from_rotvec(first), quaternion.from_rotvec(second)
    truth_a, truth_b = Rotation.from_rotvec(first), Rotation.from_rotvec(second)
    assert same(a, truth_a)
    assert same(quaternion.multiply(a, b), truth_a * truth_b)
    assert same(quaternion.inverse(a), truth_a.inv())
    assert same(quaternion.about_y(first[0]), Rotation.from_euler("y", first[0]))
    assert same(quaternion.slerp(a, -b, 0.3), Slerp([0, 1], Rotation.concatenate([truth_a, truth_b]))(0.3))
    np.testing.assert_allclose(quaternion.to_rotvec(-2 * a), first, atol=1e-9)
    np.testing.assert_allclose(quaternion.to_matrix(a), truth_a.as_matrix(), atol=1e-12)
    moved = quaternion.to_transform([1, 2, 3], a) @ [*second, 1]
    np.testing.assert_allclose(moved[:3], truth_a.apply(np.array(second)) + np.array([1, 2, 3]), atol=1e-12)


@given(rotvecs)
def test_each_frame_turns_points_and_orientations_alike(point):
    np.testing.assert_allclose(quaternion.rotate(WORLD_FROM_MOTION_XYZW, point), world_from_motion(point), atol=1e-12)
    np.testing.assert_allclose(
        quaternion.rotate(WORLD_FROM_TRAJECTORY_XYZW, point), world_from_trajectory(point), atol=1e-12
    )
