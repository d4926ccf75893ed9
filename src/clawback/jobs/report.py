"""The review site of a tree of rollouts."""

import functools
from dataclasses import dataclass
from pathlib import Path

from clawback.batch import BatchOptions, LostError, NotRunError, Outcome
from clawback.compose.footage import Footage, find_footage
from clawback.compose.site.folder import claim, copy_footage, episode_folder, remove_other_episodes, write_episode
from clawback.compose.site.index import index_page
from clawback.compose.site.pages import PAGE_FILE, Page, Verified, write_static_files
from clawback.core.errors import ClawbackError, CorruptError, UsageError
from clawback.core.files import absolute, write_if_changed
from clawback.core.scene.assets import AssetOptions
from clawback.core.scene.plan import PLAN_FILE
from clawback.core.store import Recording
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, find_sources, open_assets, open_source, run_on_sources
from clawback.jobs.scores.files import find_plans
from clawback.jobs.scores.shown import entry_of, score_to_show
from clawback.replay.humanclaw.folder import MANIFEST
from clawback.replay.score import Entry, Rules, Summary, summarise
from clawback.replay.score.rules import as_rules
from clawback.verify.verdict import saved_verification


@dataclass(frozen=True)
class Site:
    index: Path
    runs: tuple[Summary, ...]
    pages: int
    written: int  # The other pages were up to date.
    outcomes: tuple[Outcome[None], ...]  # For each rollout. An error says why it has no page, or no videos.


@dataclass(frozen=True)
class _Request:
    output: Path
    videos: bool
    images: bool
    rules: Rules | None
    assets: AssetOptions


@dataclass(frozen=True)
class _Reported:
    entry: Entry
    page: Page | None = None
    written: bool = False
    problem: ClawbackError | None = None


def report(
    paths: Paths,
    output: str | Path,
    *,
    videos: bool = True,
    images: bool = True,
    rules: Rules | str | None = None,
    assets: AssetOptions = AssetOptions(),
    batch: BatchOptions = BatchOptions(),
) -> Site:
    """Write a static site under `output`, redoing only what has changed. Its scores are those of `metrics`.

    A rollout that cannot be read or rendered is listed as such, and has its error in `outcomes`.
    """
    if batch.shard:
        raise UsageError("A report has one index over all its rollouts, so it cannot be sharded. Leave out --shard.")
    request = _Request(Path(output), videos, images, as_rules(rules) if rules else None, assets)
    sources = find_sources(paths)
    claim(request.output)
    plans, plan_errors = find_plans(paths, sources, None)
    outcomes = run_on_sources(functools.partial(_report_one, request=request), sources, batch, uses_gpu=videos)
    by_name = {source.name: source for source in sources}
    reported = {outcome.name: _or_unreadable(outcome, by_name[outcome.name]) for outcome in outcomes}
    runs = summarise([each.entry for each in reported.values()], plans)
    pages = {each.entry.folder: each.page for each in reported.values() if each.page}
    write_if_changed(request.output / PAGE_FILE, index_page(runs, pages).encode(errors="replace"))
    write_static_files(request.output)
    if not any(isinstance(outcome.error, LostError | NotRunError) for outcome in outcomes):
        remove_other_episodes(request.output, {page.slug for page in pages.values()})
    results: list[Outcome[None]] = [
        Outcome(each.name, error=reported[each.name].problem, log=each.log) for each in outcomes
    ]
    results += [Outcome(PLAN_FILE, error=ClawbackError(error)) for error in plan_errors]
    written = sum(each.written for each in reported.values())
    return Site(request.output / PAGE_FILE, runs, len(pages), written, tuple(results))


def _or_unreadable(outcome: Outcome[_Reported], source: Source) -> _Reported:
    if outcome.ok:
        return outcome.unwrap()
    return _Reported(Entry(absolute(source.folder), "unreadable", reason=str(outcome.error)), problem=outcome.error)


def _report_one(source: Source, request: _Request) -> _Reported:
    entry = entry_of(source, request.rules, request.assets)
    if source.kind == "humanclaw" and not (source.path / MANIFEST).exists():  # No poses, so no page.
        return _Reported(entry)
    recording = open_source(source, request.assets)
    score = score_to_show(entry, recording)
    saved = saved_verification(source.folder, recording.content_digest)
    verification = Verified(saved.verdict, saved.reason) if saved else None
    folder = episode_folder(request.output, recording)
    try:
        footage, problem = _footage(source, recording, folder, request), None
    except CorruptError:
        raise
    except ClawbackError as error:
        footage, problem = None, type(error)(f"Its page has no videos. {error} Or pass --no-video.")
    page, written = write_episode(folder, recording, score, verification, footage, request.images)
    return _Reported(entry, page, written, problem)


def _footage(source: Source, recording: Recording, folder: Path, request: _Request) -> Footage | None:
    """The page's videos: copied from beside the rollout, kept from an earlier report, or rendered."""
    footage, _ = find_footage(recording, [source.folder, folder] if request.videos else [folder])
    if footage is None and request.videos:
        from clawback.render.films import RenderOptions, make_films

        make_films(recording, open_assets(source, recording, request.assets), folder, RenderOptions(), force=False)
        footage, _ = find_footage(recording, [folder])
    return footage and copy_footage(footage, folder)
