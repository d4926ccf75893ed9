"""What PATH stands for: finding rollouts of any kind, opening them, and placing the files derived from them."""

import dataclasses
import functools
import math
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

from clawback.batch import BatchOptions, Job, Outcome, run_jobs
from clawback.core import cache
from clawback.core.choices import ContactChoice
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import read_model
from clawback.core.record import Foreign
from clawback.core.scene.assets import AssetOptions, Assets, find_assets, follow_hints
from clawback.core.store import EARLIER_FOLDER, METRICS_FILE, STORE_NAME, Recording, intact_recording
from clawback.core.store.layout import HEADER, METADATA_FILE
from clawback.jobs.archive import PACK_NAME, is_pack, packed_assets
from clawback.jobs.manifest import read_rows
from clawback.replay.humanclaw.folder import MANIFEST

T = TypeVar("T")

RENDER_REPORT = "render_report.json"
_HUMANCLAW_FILE = re.compile(
    r"replay_manifest\.json|trajectory_(before|after)\.npz|step\d+_(percept_mid_low|verifier)\.json|"
    + re.escape(METRICS_FILE)
)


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


Paths: TypeAlias = str | Path | Source | Sequence[str | Path | Source]


def find_sources(paths: Paths, trajectory: str | Path | None = None) -> list[Source]:
    """Every rollout at or under `paths`, once each. A path that holds none is an error."""
    items = [paths] if isinstance(paths, str | os.PathLike | Source) else list(paths)
    roots = [Path(item) for item in items if not isinstance(item, Source)]
    trees = {root: list(_search(root)) or list(_search(root, renders=True)) for root in roots if not _is_manifest(root)}
    if empty := [root for root, found in trees.items() if not found]:
        raise ClawbackError(f"No rollout was found in {empty[0]}. Name a rollout's folder, or a tree of them.")
    sources = [item for item in items if isinstance(item, Source)]
    sources += [source for root in roots if _is_manifest(root) for source in read_manifest(root)]
    if trees:
        base = os.path.commonpath([_top(root, found) for root, found in trees.items()])
        found = [source for tree in trees.values() for source in tree]
        sources += [dataclasses.replace(each, relative=Path(os.path.relpath(each.folder, base))) for each in found]
    sources = _distinct(sources)
    if not sources:
        raise UsageError("No rollout was named. Give a path or a manifest.")
    if trajectory is None:
        return sources
    if len(sources) > 1:
        raise UsageError(f"--trajectory-path is for one rollout, but {len(sources)} were found. Name one of them.")
    return [dataclasses.replace(sources[0], trajectory=Path(trajectory))]


def _is_manifest(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl" and not path.is_dir()


def _top(root: Path, found: list[Source]) -> str:
    """The folder that --output stands in for."""
    return os.path.abspath(found[0].folder if root.is_file() or found[0].path == root else root)  # noqa: PTH100


def _distinct(sources: list[Source]) -> list[Source]:
    """A rollout reached twice, say through a link, counts once. Two rollouts never share a place."""
    by_path: dict[tuple[str, Path | None], Source] = {}
    by_place: dict[Path, Source] = {}
    for source in sources:
        if by_path.setdefault(source.identity, source) is not source:
            continue
        if (other := by_place.setdefault(source.relative, source)) is not source:
            raise ClawbackError(f"{other.path} and {source.path} are both called {source.name!r}. Rename one.")
    return list(by_place.values())


def _search(root: Path, renders: bool = False, depth: float = math.inf) -> Iterator[Source]:
    if not root.exists():
        raise UsageError(f"{root} does not exist. Name a rollout's folder, or a tree of them.")
    if root.is_file():
        if root.suffix.lower() != ".zip" and not zipfile.is_zipfile(root):
            raise UsageError(f"{root} is not a rollout. Name a rollout's folder, a packed zip, or a tree of them.")
        yield _packed(root)
    elif root.suffix == ".zarr" or (root / METADATA_FILE).exists():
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
    theirs = set(filter(_HUMANCLAW_FILE.fullmatch, names))
    if theirs - {METRICS_FILE}:
        return [Source("humanclaw", folder, folder)]
    found = [_packed(folder / name) for name in names if name.lower().endswith(".zip") and is_pack(folder / name)]
    found += [_store(folder / name) for name in names if name.endswith(".zarr") and (folder / name / HEADER).is_dir()]
    if theirs and PACK_NAME not in names and not _is_beside_pack(folder):
        found.append(Source("humanclaw", folder, folder))
    return found


def _is_beside_pack(folder: Path) -> bool:
    """Whether `folder` only holds what was derived from the zip or store of the same name."""
    others = [Path(f"{folder}{suffix}") for suffix in (".zarr.zip", ".zip")]
    return any(other.is_file() and is_pack(other) for other in others) or Path(f"{folder}.zarr", HEADER).is_dir()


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
        return [dataclasses.replace(source, folder=folder) for source in _search(place, depth=0)][:1]
    raise ClawbackError(f"{folder} holds videos, but their rollout was not found. Give the rollouts as PATH instead.")


def read_manifest(path: Path) -> list[Source]:
    """The rollouts in HumanCLAW's JSONL. The files of each go to OUTPUT/episode_key."""
    sources: dict[tuple[str, Path | None], Source] = {}
    for row in read_rows(path):
        if len(found := list(_search(row.rollout, depth=1))) != 1:
            raise ClawbackError(f"{row.origin}: {row.rollout} holds {len(found)} rollouts. Name one rollout's folder.")
        source = dataclasses.replace(found[0], relative=row.key, trajectory=row.trajectory)
        if (first := sources.setdefault(source.identity, source)).relative != row.key:
            raise ClawbackError(f"{row.origin}: {row.rollout} is already listed as {first.name!r}. Remove one line.")
    if not sources:
        raise ClawbackError(f"{path} lists no rollouts. Give one JSON object a line, with episode_key and rollout_dir.")
    return list(sources.values())


def output_folder(source: Source, output: str | Path | None) -> Path:
    return source.folder if output is None else Path(output) / source.relative


def destination(source: Source, output: Path) -> Path:
    """Where `import` or `replay` puts its recording."""
    folder = output_folder(source, output)
    if folder.is_dir() and (folder.samefile(source.folder) or (folder / MANIFEST).exists()):
        raise UsageError(f"{folder} holds a rollout that must stay as it is. Choose another --output.")
    return folder


def refuse_to_replace(source: Source, target: Path, ours: bool) -> None:
    """Call before writing `target`. `ours` says whether the file now there, if any, bears Clawback's stamp."""
    if source.kind == "humanclaw" and not ours and target.exists() and target.parent.samefile(source.path):
        raise ClawbackError(f"{target} is HumanCLAW's file, and is never replaced. Name another place with --output.")


def open_source(
    source: Source,
    assets: AssetOptions,
    evidence: bool = True,
    contacts: ContactChoice = "estimated",
) -> Recording:
    """A HumanCLAW folder is imported into the cache. `evidence` adds what scoring needs: contacts and pixel counts."""
    if source.kind != "humanclaw":
        if source.trajectory:
            raise UsageError(f"{source.path} is a recording, but --trajectory-path is for HumanCLAW's folders.")
        return Recording(source.path)
    from clawback.jobs.conversion import Import

    imported = Import(source.path, assets, evidence, contacts, source.trajectory)
    entry = cache.cached_folder("import", imported.key, imported.write)
    if recording := intact_recording(entry):
        return recording
    cache.discard(entry)
    return Recording(cache.cached_folder("import", imported.key, imported.write))


def open_assets(source: Source, recording: Recording, options: AssetOptions) -> Assets:
    """The recording's scene and body, checked by hash: from its own zip, the options, or where they last were."""
    header = recording.header
    return packed_assets(recording) or find_assets(header.assets, header.episode.scene_id, recording.folder, options)


def run_on_sources(
    work: Callable[[Source], T], sources: Sequence[Source], batch: BatchOptions, uses_gpu: bool = False
) -> list[Outcome[T]]:
    jobs = [Job(each.name, functools.partial(work, each), each.scene, uses_gpu=uses_gpu) for each in sources]
    return run_jobs(jobs, batch)
