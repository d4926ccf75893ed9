"""What PATH stands for: the rollouts that it names, their recordings, and the places for their derived files."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

from clawback.batch import BatchOptions, Job, Outcome, run_jobs
from clawback.core import cache
from clawback.core.choices import ContactChoice
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import absolute
from clawback.core.scene.assets import AssetOptions, Assets, find_assets
from clawback.core.store import Recording, intact_recording
from clawback.jobs.inputs.archive import packed_assets
from clawback.jobs.inputs.manifest import read_rows
from clawback.jobs.inputs.search import Source, search
from clawback.replay.humanclaw.folder import holds_rollout

T = TypeVar("T")


Paths: TypeAlias = str | Path | Source | Sequence[str | Path | Source]


def as_list(paths: Paths) -> list[Path | Source]:
    items = [paths] if isinstance(paths, str | os.PathLike | Source) else paths
    return [item if isinstance(item, Source) else Path(item) for item in items]


def find_sources(paths: Paths, trajectory: str | Path | None = None) -> list[Source]:
    """Every rollout at or under `paths`, once each. A path that holds none is an error."""
    items = as_list(paths)
    roots = [item for item in items if isinstance(item, Path)]
    trees = {root: list(search(root)) or list(search(root, renders=True)) for root in roots if not _is_manifest(root)}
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


def _top(root: Path, found: list[Source]) -> Path:
    """The folder that --output stands in for."""
    return absolute(found[0].folder if root.is_file() or found[0].path == root else root)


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


def read_manifest(path: Path) -> list[Source]:
    """The rollouts in HumanCLAW's JSONL. The files of each go to OUTPUT/episode_key."""
    sources: dict[tuple[str, Path | None], Source] = {}
    for row in read_rows(path):
        if len(found := list(search(row.rollout, depth=1))) != 1:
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
    if holds_rollout(folder) or (folder.is_dir() and folder.samefile(source.folder)):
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
    from clawback.jobs.inputs.conversion import Import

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
