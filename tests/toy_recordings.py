"""Small recordings whose scores can be worked out on paper.

Every link of the toy body sits at its pelvis, which walks along +X at a height of 1 m. The goal is a 1 m cube whose
near face is at x = 2.
"""

import numpy as np

from clawback.core import actions
from clawback.core.decisions import Decision, Plan
from clawback.core.header import AgentInfo, AssetPins, Floor, Goal, Header, World
from clawback.core.scene.episodes import Episode
from clawback.core.scene.skeleton import LINK_INDEX, Skeleton
from clawback.core.settings import Settings
from clawback.core.state import Contacts, Frames, Pairs, Poses
from clawback.core.store import Contents, Recording, rollout_folder, write_recording

NAMES = ("stage", "goal", "table", "cup", "vase", "ball")
GOAL = Goal(other=1, position=(2.5, 1, 0), rotation_xyzw=(0, 0, 0, 1), half_extents_m=(0.5, 0.5, 0.5))
WORLD = World(
    names=NAMES,
    dynamic=(3, 4, 5),
    goals=(GOAL,),
    floor=Floor(height_m=0.0, source="spawn_raycast", stage_margin_m=0.02),
)
WALK, SIT, STOP = actions.walk(), actions.sit(), actions.STOP


def says(text, action=WALK):
    return Decision(action=action, plan=Plan(visible_state=text))


def toy(
    root,
    steps=(WALK, WALK, STOP),
    *,
    end_x=1.9,
    contacts=(),
    pairs=(),
    objects=None,
    pixels=500,
    scene="home",
    episode="0",
    category="tv",
    status="complete",
    end_reason=None,
    calls=(),
    **header_changes,
):
    """`contacts` are (frame, link, other, height[, depth]), and `pairs` (frame, one, another)."""
    decisions = [step if isinstance(step, Decision) else says("The target is ahead.", step) for step in steps]
    count = 15 * sum(not decision.action.is_stop for decision in decisions)
    path = np.stack([np.linspace(0, end_x, count + 1), np.ones(count + 1), np.zeros(count + 1)], axis=1)
    still = np.tile([0.0, 0, 0, 1], (count + 1, 54, 1))
    places = np.zeros((count + 1, 3, 3)) if objects is None else np.concatenate([objects[:1], objects])
    poses = Poses(path, still[:, 0], still, places, still[:, :3])
    rows = [(*contact, 0.0)[:5] for contact in sorted(contacts)]
    indices = np.array([(row[0], LINK_INDEX[row[1]], NAMES.index(row[2])) for row in rows], int).reshape(-1, 3)
    points = np.array([(0, row[3], 0) for row in rows], float).reshape(-1, 3)
    touching = np.array([(frame, *sorted(map(NAMES.index, two))) for frame, *two in pairs], int).reshape(-1, 3)
    header = Header(
        episode=Episode(
            scene_id=scene, episode_id=episode, object_category=category, init_offset=(0, 0, 0), init_yaw=0
        ),
        settings=Settings(),
        agent=AgentInfo(kind="model", name="some-model"),
        origin="run",
        environment={},
        assets=AssetPins(scene={}, body={}),
        initial_xb_world_75=(0.0,) * 75,
        pelvis_offset_m=(-0.35, 0, 0),
        skeleton=Skeleton(offsets_m=((0, 0, 0),) * 55),
        world=WORLD,
        contact_source="recorded",
    ).model_copy(update=header_changes)
    stopped = bool(decisions) and decisions[-1].action.is_stop
    contents = Contents(
        header=header,
        reset=poses[:1],
        commands=np.pad(path[1:], ((0, 0), (0, 72))),
        frame_step=np.arange(count) // 15,
        frames=Frames(poses[1:], Contacts(*indices.T, points, np.array([row[4] for row in rows])), Pairs(*touching.T)),
        decisions=decisions,
        status=status,
        end_reason=end_reason or ("stop" if stopped else "step_limit"),
        calls=[(attempt, "prompt") for attempt in calls],
        target_pixels=None if pixels is None else np.broadcast_to(pixels, len(decisions)).tolist(),
    )
    return Recording(write_recording(rollout_folder(root, header.episode, header.rollout_index), contents))
