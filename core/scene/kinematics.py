"""Forward kinematics of any tree of links. Parents come before their children, and the root's parent is -1."""

import functools
from collections.abc import Sequence

from clawback.core import quaternion
from clawback.core.arrays import Floats


def forward_kinematics(parents: Sequence[int], position_m: Floats, rotation_xyzw: Floats) -> None:
    """Turn poses (T, L, ...) relative to parents into poses in the world, in place."""
    for links, above in _generations(tuple(parents)):
        position_m[:, links] = position_m[:, above] + quaternion.rotate(rotation_xyzw[:, above], position_m[:, links])
        rotation_xyzw[:, links] = quaternion.multiply(rotation_xyzw[:, above], rotation_xyzw[:, links])


@functools.lru_cache(maxsize=8)
def _generations(parents: tuple[int, ...]) -> list[tuple[list[int], list[int]]]:
    """Links and their parents, one depth at a time."""
    generations, links = [], [0]
    while links := [link for link, parent in enumerate(parents) if parent in links]:
        generations.append((links, [parents[link] for link in links]))
    return generations
