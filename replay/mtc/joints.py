"""Which of a skeleton's joints are compared, found by name."""

import re
from dataclasses import dataclass

import numpy as np

from clawback.core import quaternion
from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import suggest
from clawback.replay.mtc.bvh import END_SUFFIX
from clawback.replay.mtc.motion import ClipOptions, Motion

LEG_LENGTH_M = 0.8

# The first name that a skeleton has wins: beside an "arm", a "shoulder" is the collar bone, and beside an "ankle",
# a "foot" is the toe.
_PELVIS = ("pelvis", "hips", "hip", "root", "base", "baselink")
_LIMBS = {
    "hip": ("upleg", "upperleg", "thigh", "femur", "hip"),
    "knee": ("knee", "lowerleg", "lowleg", "calf", "shin", "tibia", "leg"),
    "ankle": ("ankle", "foot"),
    "toe": ("toebase", "toe", "toes", "toe0", "ball", "forefoot", "foot", "ankleend", "footend"),
    "shoulder": ("upperarm", "uparm", "arm", "shldr", "humerus", "shoulder"),
    "elbow": ("elbow", "forearm", "lowerarm", "lowarm", "radius"),
    "wrist": ("wrist", "hand"),
}
HUMAN_JOINTS = ("pelvis", "head", *(f"{side}_{part}" for side in ("left", "right") for part in _LIMBS))


class UnscorableError(ClawbackError):
    """A clip that has no adaptation score, though its depth can be measured."""


@dataclass(frozen=True)
class Joints:
    """The pelvis comes first. `feet` index `names`."""

    names: tuple[str, ...]
    links: tuple[int, ...]
    feet: tuple[int, ...]

    @property
    def human(self) -> bool:
        return self.names == HUMAN_JOINTS


def find_joints(motion: Motion, options: ClipOptions) -> Joints:
    """The joints that human skeletons share, if the skeleton has them all, or else all that move."""
    plain = {_plain(name): link for link, name in reversed(list(enumerate(motion.link_names)))}
    by_name = next((plain[name] for name in _PELVIS if plain.get(name) in motion.jointed), motion.jointed[0])
    pelvis = _given(motion, options.pelvis, "--pelvis") if options.pelvis else by_name
    feet = sorted({_given(motion, name, "--feet") for name in options.feet})
    human = [pelvis, plain.get("head"), *_limbs(plain, "left"), *_limbs(plain, "right")]
    links = [link for link in human if link is not None]
    if motion.kind != "robot" and len(links) == len(human) and set(feet) <= set(links):
        usual = [index for index, name in enumerate(HUMAN_JOINTS) if name.endswith(("ankle", "toe"))]
        return Joints(HUMAN_JOINTS, tuple(links), tuple(sorted(map(links.index, feet)) or usual))
    named_as_feet = (re.search("ankle|foot|toe", name.lower()) for name in motion.link_names)
    if not (feet := feet or [link for link, match in enumerate(named_as_feet) if match]):
        raise UnscorableError(
            f"{motion.name} has no adaptation score, since no link has ankle, foot or toe in its name. "
            "Name the feet with --feet."
        )
    links = list(dict.fromkeys([pelvis, *sorted({*motion.jointed, *feet})]))
    return Joints(tuple(motion.link_names[link] for link in links), tuple(links), tuple(map(links.index, feet)))


def _plain(name: str) -> str:
    """Without case, punctuation, or a rig's prefix such as `mixamorig:` or `Bip01`."""
    end = END_SUFFIX if name.endswith(END_SUFFIX) else ""
    bare = re.sub(r"^(.*:|bip\d*|mixamorig\d*|character\d*)", "", name.removesuffix(end).lower())
    return re.sub(r"[\W_]", "", bare + end)


def _limbs(plain: dict[str, int], side: str) -> list[int | None]:
    links: list[int | None] = []
    for words in _LIMBS.values():
        names = (name for word in words for mark in (side, side[0]) for name in (mark + word, word + mark))
        links.append(next((plain[name] for name in names if name in plain and plain[name] not in links), None))
    return links


def _given(motion: Motion, name: str, option: str) -> int:
    if name not in motion.link_names:
        raise UsageError(
            f"{option} names {name!r}, which {motion.name} does not have. {suggest(name, motion.link_names)}"
        )
    return motion.link_names.index(name)


def leg_length_m(motion: Motion, joints: Joints) -> float:
    """A human's thigh and shin together."""
    legs = [
        [joints.links[joints.names.index(f"{side}_{part}")] for part in list(_LIMBS)[:3]] for side in ("left", "right")
    ]
    return float(np.median(np.linalg.norm(np.diff(motion.position_m[:, legs], axis=2), axis=3).sum(axis=2)))


def sideways(motion: Motion, joints: Joints) -> Floats:
    """(T, 3): the pelvis's axis from side to side, which unlike its forward axis stays level when the body bends.

    Without human hips, it is the axis along which the feet are farthest apart at rest, of those they do not hang along.
    """
    if joints.human:
        left, right = (joints.links[joints.names.index(name)] for name in ("left_hip", "right_hip"))
        return motion.position_m[:, left] - motion.position_m[:, right]
    pelvis, feet = joints.links[0], [joints.links[foot] for foot in joints.feet]
    rest_position_m, rest_rotation = motion.rest
    feet_m = quaternion.rotate(
        quaternion.inverse(rest_rotation[pelvis]), rest_position_m[feet] - rest_position_m[pelvis]
    )
    spans_m = np.ptp(feet_m, axis=0)
    spans_m[np.abs(feet_m.mean(axis=0)).argmax()] = -1.0
    return quaternion.rotate(motion.rotation_xyzw[:, pelvis], np.eye(3)[spans_m.argmax()])
