"""Finding rollouts in a tree: stores, packed zips and HumanCLAW's folders."""

import dataclasses
import math
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import read_model
from clawback.core.record import Foreign
from clawback.core.scene.assets import follow_hints
from clawback.core.store import (
    EARLIER_FOLDER,
    METRICS_FILE,
    PACK_NAME,
    RENDER_REPORT,
    STORE_NAME,
)
from clawback.core.store.files import is_pack, is_store
from clawback.core.store.layout import looks_like_zarr
from clawback.replay.humanclaw.folder import is_rollout_file


@dataclass(frozen=True)
class Source:
    kind: Literal["store", "zip", "humanclaw"]
    path: Path  # The store, the zip, or HumanCLAW's folder.
    folder: Path  # Where its derived files already are, and go by default.
    relative: Path = Path()  # Its place under --output: "." if PATH is this one rollout.
    trajectory: Path | None = None  # An edited trajectory_after.npz, to use on purpose.

    @property
    def name(self) -> str:
        return str(self.relative if self.relative.parts else self.folder)

    @property
    def identity(self) -> tuple[str, Path | None]:
        return os.path.realpath(self.path), self.trajectory

    @property
    def scene(self) -> str:
        """A guess from the folder's name, which only decides which worker gets it."""
        return next((part.rpartition("_ep")[0] for part in reversed(self.folder.parts) if "_ep" in part), "")


def search(root: Path, renders: bool = False, depth: float = math.inf) -> Iterator[Source]:
    """The rollouts at or under `root`. With `renders`, those that the videos there were made from."""
    if not root.exists():
        raise UsageError(f"{root} does not exist. Name a rollout's folder, or a tree of them.")
    if root.is_file():
        if root.suffix.lower() != ".zip" and not zipfile.is_zipfile(root):
            raise UsageError(f"{root} is not a rollout. Name a rollout's folder, a packed zip, or a tree of them.")
        yield _packed(root)
    elif looks_like_zarr(root):
        yield _store(root)
    else:
        yield from _walk(root, _rendered if renders else _sources_in, depth)


def _walk(root: Path, look: Callable[[Path, list[str]], list[Source]], depth: float) -> Iterator[Source]:
    """Links to folders are followed last, so that a rollout is known by its real place if that is in the tree."""
    seen: set[tuple[int, int]] = set()
    folders, links = [root], list[Path]()
    while folders or links:
        folder = folders.pop() if folders else links.pop()
        try:
            stat = folder.stat()
            if (stat.st_dev, stat.st_ino) in seen:
                continue
            seen.add((stat.st_dev, stat.st_ino))
            entries = sorted((entry for entry in os.scandir(folder) if entry.name[0] != "."), key=lambda e: e.name)
        except OSError as error:
            raise ClawbackError(f"Cannot search {folder}: {error.strerror}. Check its permissions.") from None
        found = look(folder, [entry.name for entry in entries])
        yield from found
        is_rollout = folder.name.startswith("rollout_") or any(source.folder == folder for source in found)
        for entry in reversed(entries) if len(folder.parts) - len(root.parts) < depth else ():
            skipped = entry.name.endswith(".zarr") or entry.name == "lost+found"
            superseded = entry.name == EARLIER_FOLDER and is_rollout
            if entry.is_dir() and not skipped and not superseded:
                (links if entry.is_symlink() else folders).append(folder / entry.name)


def _sources_in(folder: Path, names: list[str]) -> list[Source]:
    """A rollout's folder is one source, even if it also holds the same rollout in another form."""
    if STORE_NAME in names:
        return [Source("store", folder / STORE_NAME, folder)]
    theirs = set(filter(is_rollout_file, names))
    if theirs - {METRICS_FILE}:
        return [Source("humanclaw", folder, folder)]
    found = [_packed(folder / name) for name in names if name.lower().endswith(".zip") and is_pack(folder / name)]
    found += [_store(folder / name) for name in names if name.endswith(".zarr") and is_store(folder / name)]
    if theirs and PACK_NAME not in names and not _is_beside_pack(folder):
        found.append(Source("humanclaw", folder, folder))
    return found


def _is_beside_pack(folder: Path) -> bool:
    """Whether `folder` only holds what was derived from the zip or store of the same name."""
    others = [Path(f"{folder}{suffix}") for suffix in (".zarr.zip", ".zip")]
    return any(other.is_file() and is_pack(other) for other in others) or is_store(Path(f"{folder}.zarr"))


def _store(path: Path) -> Source:
    path = path.resolve() if path.name in ("", "..") else path
    return Source("store", path, path.parent if path.name == STORE_NAME else _without_suffixes(path))


def _packed(path: Path) -> Source:
    return Source("zip", path, path.parent if path.name == PACK_NAME else _without_suffixes(path))


def _without_suffixes(path: Path) -> Path:
    """Files derived from `name.zip` go to the folder `name` beside it."""
    name = re.sub(r"(?i)(?<=.)(\.zarr)?(\.zip)?$", "", path.name)
    return path.with_name(name if name != path.name else f"{name}.out")


class _RenderReport(Foreign):
    source_hints: tuple[str, ...] = ()


def _rendered(folder: Path, names: list[str]) -> list[Source]:
    """A tree that holds only rendered videos stands for the rollouts that they were rendered from."""
    if RENDER_REPORT not in names:
        return []
    for place in follow_hints(read_model(_RenderReport, folder / RENDER_REPORT).source_hints, folder):
        return [dataclasses.replace(source, folder=folder) for source in search(place, depth=0)][:1]
    raise ClawbackError(f"{folder} holds videos, but their rollout was not found. Give the rollouts as PATH instead.")
