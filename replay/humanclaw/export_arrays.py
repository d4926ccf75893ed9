"""A recording's commands and poses as the arrays of HumanCLAW's two trajectory files."""

import json

import numpy as np

from clawback.core.actions import Action
from clawback.core.arrays import Array
from clawback.core.physics.habitat.rounding import saved_poses
from clawback.core.scene.skeleton import JOINT_COUNT
from clawback.core.state import Poses, SavedPoses
from clawback.core.store import Recording
from clawback.replay.humanclaw.folder import AFTER, BEFORE


def trajectory_arrays(recording: Recording) -> dict[str, dict[str, Array]]:
    """By file name. Poses are rounded as HumanCLAW rounds them, so one recorded on Habitat still replays exactly."""
    header, world = recording.header, recording.header.world
    poses = saved_poses(Poses.join([recording.reset_pose, recording.poses()]), header.pelvis_offset_m)
    columns = sorted(range(len(world.dynamic)), key=lambda column: world.names[world.dynamic[column]])
    ids = [world.dynamic[column] for column in columns]  # Habitat numbers objects as `names` does.
    names = np.array([world.names[index] for index in ids], str)
    steps, starts, lengths = np.unique(recording.frame_step, return_index=True, return_counts=True)
    timing = {
        "fps": np.array(header.settings.physics.fps, np.float32),
        "step_indices": steps.astype(np.int32),
        "step_starts": starts.astype(np.int32),
        "step_lengths": lengths.astype(np.int32),
    }
    before = {
        "xb_world_75": recording.commands(),
        **timing,
        **_actions([recording.decisions[step].action for step in steps]),
        "initial_xb_world_75": np.array(header.initial_xb_world_75, np.float32),
        "initial_object_names": names,
        "initial_object_ids": np.array(ids, np.int32),
        **_at_rest(poses, columns),
    }
    after = {**_realised(poses[1:], columns), "frame_step": recording.frame_step, **timing, "object_names": names}
    return {BEFORE: before, AFTER: after}


def _actions(actions: list[Action]) -> dict[str, Array]:
    """A condition of one number is saved bare, and only such a one also as a float."""
    conditions = [action.condition[0] if len(action.condition) == 1 else action.condition for action in actions]
    return {
        "step_action_skill": np.array([action.skill for action in actions], str),
        "step_action_text": np.array([action.text for action in actions], str),
        "step_action_cond": np.array([np.nan if isinstance(each, tuple) else each for each in conditions], np.float32),
        "step_action_cond_json": np.array([json.dumps(each, separators=(",", ":")) for each in conditions], str),
    }


def _at_rest(poses: SavedPoses, columns: list[int]) -> dict[str, Array]:
    """The reset state, from the first of `poses`."""
    return {
        "initial_human_transl": poses.transl[0],
        "initial_human_global_orient": poses.global_orient[0],
        "initial_human_body_pose": poses.body_pose[0],
        "initial_human_root_linear_velocity": np.zeros(3, np.float32),
        "initial_human_root_angular_velocity": np.zeros(3, np.float32),
        "initial_human_joint_velocities": np.zeros(3 * JOINT_COUNT, np.float32),
        "initial_object_motion_types": np.array(["MotionType.DYNAMIC"] * len(columns), str),
        "initial_object_position": poses.object_position[0, columns],
        "initial_object_rotation": poses.object_rotation[0, columns],
        "initial_object_linear_velocity": np.zeros((len(columns), 3), np.float32),
        "initial_object_angular_velocity": np.zeros((len(columns), 3), np.float32),
    }


def _realised(poses: SavedPoses, columns: list[int]) -> dict[str, Array]:
    arrays = {"transl": poses.transl, "global_orient": poses.global_orient, "body_pose": poses.body_pose}
    for index, column in enumerate(columns):
        arrays[f"object_{index:03d}_position"] = poses.object_position[:, column]
        arrays[f"object_{index:03d}_rotation"] = poses.object_rotation[:, column]
    return arrays
