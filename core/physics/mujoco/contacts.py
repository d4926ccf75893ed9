"""MuJoCo's contacts as a recording's."""

import mujoco
import numpy as np

from clawback.core.arrays import Array
from clawback.core.physics.mujoco.model import Model
from clawback.core.state import Contacts, Pairs


class ContactCollector:
    """Copies each frame's contacts as they are, and converts them together, which is much quicker."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._frames: list[int] = []
        self._raw: list[tuple[Array, Array, Array, Array]] = []

    def collect(self, data: mujoco.MjData, frame: int) -> None:
        contact = data.contact
        self._frames.append(frame)
        self._raw.append((contact.geom.copy(), contact.dist.copy(), contact.pos.copy(), contact.frame[:, :3].copy()))

    def take(self) -> tuple[Contacts, Pairs]:
        """All that was collected since the last call."""
        frames = np.repeat(np.array(self._frames, np.int32), [len(raw[0]) for raw in self._raw])
        geoms, distance, midpoint, normal = (np.concatenate(column) for column in zip(*self._raw, strict=True))
        self._frames, self._raw = [], []
        model = self._model
        links, others = model.geom_link[geoms], model.geom_other[geoms]
        margin = model.mj.geom_margin[geoms].sum(axis=1)
        towards_other = np.where(links[:, :1] >= 0, normal, -normal)  # The normal runs from the first geom.
        point = midpoint + towards_other * (distance / 2 - margin)[:, None]
        contacts = Contacts(
            frames,
            links.max(axis=1),
            others.max(axis=1),
            point.astype(np.float32),
            (margin - distance).astype(np.float32),
        )
        both_dynamic = (model.mj.geom_bodyid[geoms].min(axis=1) > 0) & (contacts.link < 0)
        touching = np.column_stack([frames, np.sort(others, axis=1)])[both_dynamic]
        pairs = Pairs(*np.unique(touching, axis=0).T) if len(touching) else Pairs.empty()
        return contacts[contacts.link >= 0], pairs
