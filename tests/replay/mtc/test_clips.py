import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clawback.core.errors import ClawbackError
from clawback.core.scene.body import load_body
from clawback.core.scene.generated import write_body
from clawback.replay.mtc.bvh import read_bvh
from clawback.replay.mtc.clip import read_clip
from clawback.replay.mtc.joints import find_joints
from clawback.replay.mtc.motion import ClipOptions

BVH = """HIERARCHY
ROOT base {{
  OFFSET 0 0 0
  CHANNELS 6 {channels}
  JOINT upper arm {{
    OFFSET 0 2 0
    CHANNELS 1 Zrotation
    End Site {{ OFFSET 1 0 0 }}
  }}
}}
MOTION
Frames: 1
Frame Time: 0.0333333
{values} 90
"""
PLAIN_BVH = BVH.format(channels="Xposition Yposition Zposition Zrotation Xrotation Yrotation", values="1 2 3 4 5 6")

URDF = """<robot name="arm">
  <link name="base"><visual><geometry><box size="0.2 0.2 0.2"/></geometry></visual></link>
  <link name="turner"/><link name="slider"/><link name="ball"/>
  <link name="tip"><collision><geometry><sphere radius="0.05"/></geometry></collision></link>
  <joint name="slide" type="prismatic"><parent link="turner"/><child link="slider"/><axis xyz="1 0 0"/>
    <origin rpy="0 0 1.5707963267948966"/></joint>
  <joint name="turn" type="revolute"><parent link="base"/><child link="turner"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 1"/></joint>
  <joint name="swivel" type="spherical"><parent link="slider"/><child link="ball"/></joint>
  <joint name="weld" type="fixed"><parent link="ball"/><child link="tip"/><origin xyz="0.5 0 0"/></joint>
</robot>"""


def read(path, **options):
    return read_clip(path, ClipOptions(**options), lambda: load_body(write_body(path.parent / "body")))


@pytest.mark.parametrize("order", ["".join(order) for order in itertools.permutations("XYZ")])
def test_bvh_channels_in_any_order(tmp_path, order):
    channels = " ".join([*(f"{axis}rotation" for axis in order), *(f"{axis}position" for axis in order)])
    values = " ".join(["20 -50 110", *(str("XYZ".index(axis) + 1) for axis in order)])
    (tmp_path / "a.bvh").write_text(BVH.format(channels=channels, values=values))
    motion = read_bvh(tmp_path / "a.bvh", 0.5)
    turn = Rotation.from_euler(order, [20, -50, 110], degrees=True)
    assert motion.position_m[0] == pytest.approx((turn.apply([[0, 0, 0], [0, 2, 0], [0, 3, 0]]) + np.arange(1, 4)) / 2)
    assert (motion.link_names[1], motion.fps) == ("upper arm", 30)


@given(
    st.integers(0, len(PLAIN_BVH)),
    st.integers(0, 12),
    st.sampled_from(["", "}", "{", " nan ", "\n", "9" * 30, "JOINT"]),
)
def test_a_damaged_bvh_is_read_or_refused(tmp_path_factory, at, cut, inserted):
    (path := tmp_path_factory.mktemp("bvh") / "a.bvh").write_text(PLAIN_BVH[:at] + inserted + PLAIN_BVH[at + cut :])
    try:
        assert np.isfinite(read_bvh(path, 1.0).position_m).all()
    except ClawbackError as error:
        assert "a.bvh" in str(error)


def test_human_joints_are_found_under_both_usual_namings(fixtures):
    def found(path):
        clip = read(path, scale=0.056444)
        joints = find_joints(clip.motion, clip.options)
        assert joints.human
        return [clip.motion.link_names[link].removeprefix("Left") for link in joints.links[2:9]]

    assert found(fixtures / "mocap/cmu_02_01_walk.bvh") == "UpLeg Leg Foot ToeBase Arm ForeArm Hand".split()  # noqa: SIM905
    assert found(fixtures / "formats/bvh/cmu_131_01_max.bvh") == "Hip Knee Ankle Toe Shoulder Elbow Wrist".split()  # noqa: SIM905


def test_wrong_units_are_named(fixtures):
    with pytest.raises(ClawbackError, match=r"2\d(\.\d)? m tall.*--scale"):
        read(fixtures / "mocap/cmu_02_01_walk.bvh")


def test_feet_can_be_given(fixtures):
    clip = read(fixtures / "formats/bvh/fairmotion_sinusoidal.bvh", scale=0.1, feet=["child3"])
    joints = find_joints(clip.motion, clip.options)
    assert (joints.names, joints.feet) == (("base", "child1", "child2", "child3"), (3,))
    with pytest.raises(ClawbackError, match="Did you mean 'child3'"):
        find_joints(clip.motion, ClipOptions(feet=["chld3"]))


@pytest.mark.parametrize("swivel", [[0, -(0.5**0.5), 0, 0.5**0.5], [0, -np.pi / 2, 0]], ids=["quaternion", "rotvec"])
def test_every_joint_type(tmp_path, swivel):
    (tmp_path / "arm.urdf").write_text(URDF)
    np.savetxt(tmp_path / "a.csv", [[1, 2, 3, 0, 0, 0, 1, 0.25, np.pi / 2, *swivel]], delimiter=",")
    motion = read(tmp_path / "a.csv", robot=tmp_path / "arm.urdf").motion
    assert motion.position_m[0, motion.link_names.index("tip")] == pytest.approx([0.75, 2, 4.5])
    assert [bool(meshes) for meshes in motion.meshes()] == [True, False, False, False, True]


def test_the_g1_agrees_with_mujoco(g1, g1_rows, tmp_path):
    import mujoco

    (tmp_path / "bare.urdf").write_text(re.sub(r"(?s)<(visual|collision|mujoco)>.*?</\1>", "", g1.read_text()))
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "bare.urdf"))
    data, row = mujoco.MjData(model), g1_rows[5500]
    data.qpos[:] = row[7:]
    mujoco.mj_kinematics(model, data)
    np.savez(tmp_path / "a.npz", root_pos=[row[:3]], root_rot=[row[3:7]], dof_pos=[row[7:]])
    motion = read(tmp_path / "a.npz", robot=g1, up="z", quaternions="xyzw").motion
    for name in ("left_ankle_roll_link", "right_wrist_yaw_link"):
        expected = row[:3] + Rotation.from_quat(row[3:7]).apply(data.body(name).xpos.copy())
        assert motion.position_m[0, motion.link_names.index(name)] == pytest.approx(expected, abs=1e-6)


def column_names(g1):
    return ["x", "y", "z", "qx", "qy", "qz", "qw", *re.findall(r'<joint name="(\w+)" type="revolute"', g1.read_text())]


def lines(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


SAVED = {
    "header": lambda names, rows: lines([names, *rows]),
    "bom and crlf": lambda names, rows: "\ufeff" + lines(rows).replace("\n", "\r\n"),
    "semicolons": lambda names, rows: lines([names, *rows]).replace(",", ";"),
    "decimal commas": lambda names, rows: lines(rows).replace(",", ";").replace(".", ","),
    "spaces": lambda names, rows: "# a walk\n" + lines(rows).replace(",", "  "),
    "title and empty rows": lambda names, rows: "Walk 2, take 3\n\n" + lines([names, *rows[:9], [""] * 36, *rows[9:]]),
    "pandas": lambda names, rows: lines([["", *range(36)], *([n, *row] for n, row in enumerate(rows))]),
    "times": lambda names, rows: lines([["Time (s)", *names], *([f"{n / 30:.6f}", *r] for n, r in enumerate(rows))]),
    "joints reversed": lambda names, rows: lines([*row[:7], *row[:6:-1]] for row in [names, *rows]),
    "all reversed": lambda names, rows: lines(row[::-1] for row in [names, *rows]),
    "units": lambda names, rows: lines([names, [*"mmm", *[""] * 4, *["rad"] * 29], *rows]),
    "w first": lambda names, rows: lines([*row[:3], row[6], *row[3:6], *row[7:]] for row in [names, *rows]),
}


@pytest.mark.parametrize("style", SAVED)
def test_csv_as_people_save_it(g1, g1_rows, tmp_path, style):
    rows = g1_rows[900:940].tolist()
    (tmp_path / "plain.csv").write_text(lines(rows))
    (tmp_path / "saved.CSV").write_bytes(SAVED[style](column_names(g1), rows).encode())
    plain, saved = read(tmp_path / "plain.csv", robot=g1), read(tmp_path / "saved.CSV", robot=g1)
    np.testing.assert_array_equal(saved.motion.position_m, plain.motion.position_m)
    assert (saved.fps, saved.up) == (30, "z")


def scaled(rows, columns, factor):
    rows = rows.copy()
    rows[:, columns] *= factor
    return rows


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda rows: rows[:, :-1], {}, "35 columns, but .* needs 36"),
        (lambda rows: rows[:10], {}, "too short"),
        (lambda rows: rows[:0], {}, "no frames"),
        (lambda rows: scaled(rows, slice(7, None), 57.3), {}, "degrees"),
        (lambda rows: scaled(rows, slice(3), 1000), {}, "units"),
        (lambda rows: scaled(rows, 8, np.nan), {}, "frame 0, column 9, is nan"),
        (lambda rows: np.roll(rows, 7, axis=1), {}, "quaternion"),
        (lambda rows: rows[:, [0, 1, 2, 6, 3, 4, 5, *range(7, 36)]], {}, "--quaternions wxyz"),
        (lambda rows: rows, {"up": "y"}, "--up z"),
        (lambda rows: rows, {"robot": None}, "--robot"),
    ],
)
def test_a_bad_table_names_its_cause(g1, g1_rows, g1_reference, score, tmp_path, change, options, cause):
    np.savetxt(tmp_path / "a.csv", change(g1_rows[900:1200]), delimiter=",")
    with pytest.raises(ClawbackError, match=cause):
        score(tmp_path / "a.csv", g1_reference, **{"robot": g1} | options)


@pytest.mark.parametrize("typo", ["x", "#DIV/0!"])
def test_a_typo_in_the_first_row_is_not_taken_for_a_header(g1, g1_rows, tmp_path, typo):
    (tmp_path / "a.csv").write_text(typo + lines(g1_rows[:5].tolist()))
    with pytest.raises(ClawbackError, match="line 1, column 1"):
        read(tmp_path / "a.csv", robot=g1)


def test_smpl_files_pose_the_body_as_habitat_did(humanclaw, fixture_assets, tmp_path):
    saved = humanclaw / "rollouts/flat_ep0_couch/rollout_00/trajectory_after.npz"
    arrays, body = np.load(saved), load_body(fixture_assets.agent_asset)
    poses = np.hstack([arrays["global_orient"], arrays["body_pose"].reshape(-1, 162)])[:, :156]
    np.savez(tmp_path / "amass.npz", trans=arrays["transl"], poses=poses, mocap_framerate=30.0, extra={"a": 1})
    truth = np.load(humanclaw / "truth/flat_ep0_couch/truth.npz")
    for path in (saved, tmp_path / "amass.npz"):
        clip = read_clip(path, ClipOptions(), lambda: body)
        assert (clip.fps, clip.up, clip.notes) == (30, "z", ())
        links = [clip.motion.link_names.index(name) for name in truth["link_names"]]
        world = clip.motion.position_m[:, links][..., [0, 2, 1]] * [-1, 1, 1]
        assert np.median(np.linalg.norm(world - truth["link_positions"], axis=2)) < 0.01
