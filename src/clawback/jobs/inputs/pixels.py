"""Counting goal pixels for an episode that has poses and no images."""

from contextlib import closing

from clawback.core.scene.assets import Assets
from clawback.core.store import Contents
from clawback.replay.evidence import with_target_pixels


def with_counted_pixels(contents: Contents, assets: Assets) -> Contents:
    from clawback.render.ego import EgoCamera

    header = contents.header
    if header.world.goals is None:
        return contents
    with closing(EgoCamera(assets, [goal.other for goal in header.world.goals], header.settings.ego_size)) as camera:
        return with_target_pixels(contents, camera.target_pixels)
