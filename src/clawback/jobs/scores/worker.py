"""What a worker does for one rollout of `metrics`."""

from dataclasses import dataclass, replace
from pathlib import Path

from clawback.batch.job import explain
from clawback.core.choices import ContactChoice
from clawback.core.errors import ClawbackError, CorruptError
from clawback.core.files import absolute
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import METRICS_FILE, Recording
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import open_source, output_folder
from clawback.jobs.scores.custom import CustomMetric, load_metrics, measure
from clawback.jobs.scores.files import write_score
from clawback.replay.humanclaw.folder import MANIFEST
from clawback.replay.mtc.result import VALUE_LABELS, MtcScore
from clawback.replay.score import Entry, EpisodeScore, Event, Rules
from clawback.replay.score.episode import score_evidence
from clawback.replay.score.events import in_order, spoken
from clawback.replay.score.evidence import Evidence


@dataclass(frozen=True)
class Request:
    rules: tuple[Rules, ...]
    assets: AssetOptions
    custom: tuple[str | Path | CustomMetric, ...]
    mtc: bool
    contacts: ContactChoice
    keep_saved: bool  # Read a HumanCLAW folder's metrics.json instead of scoring it.
    keep_mtc: bool  # Hand back the depth of every frame, for a plot.
    write: bool
    output: str | Path | None
    keep_events: bool = True


@dataclass(frozen=True)
class Scored:
    entries: tuple[Entry, ...]  # One for each of the request's rules.
    mtc: MtcScore | None = None
    derived_from: str | None = None  # The content digest in a lone metrics.json of ours.


def score_source(source: Source, request: Request) -> Scored:
    folder = absolute(source.folder)
    scored = _without_scoring(source.path, folder, request) if source.kind == "humanclaw" else None
    scored = scored or _score(open_source(source, request.assets, contacts=request.contacts), folder, request)
    return _save(scored, source, request.output) if request.write and not scored.derived_from else scored


def _save(scored: Scored, source: Source, output: str | Path | None) -> Scored:
    """A score that cannot be saved still counts. A live recording's is not saved: it could overwrite the final one."""
    (entry,), destination = scored.entries, output_folder(source, output)
    is_theirs = source.kind == "humanclaw" and destination.exists() and destination.samefile(source.path)
    try:
        if entry.score and entry.score.status != "recording" and not is_theirs:
            write_score(entry.score, destination)
    except (ClawbackError, OSError) as error:
        message = str(explain(error) if isinstance(error, OSError) else error)
        return replace(scored, entries=(replace(entry, errors=(*entry.errors, message)),))
    return scored


def _without_scoring(path: Path, folder: Path, request: Request) -> Scored | None:
    """What a folder in HumanCLAW's layout amounts to, unless it is to be imported and scored."""
    from clawback.replay.score.saved import read_score

    has_scores, has_poses = (path / METRICS_FILE).exists(), (path / MANIFEST).exists()
    if has_poses and not request.keep_saved:
        return None
    saved = read_score(path) if has_scores else None
    if saved and request.keep_saved:
        entry = Entry.of(folder, saved)
    elif saved:
        reason = f"It has a {METRICS_FILE} but no poses, so it cannot be scored again. Plain `metrics` summarises it."
        entry = Entry(folder, "unreadable", reason=reason)
    elif has_poses:
        entry = Entry(folder, "missing", reason=f"no {METRICS_FILE}; --rules humanclaw scores it from its poses")
    else:
        entry = Entry(folder, "incomplete", reason="it was killed before it saved any pose")
    return Scored((entry,) * len(request.rules), derived_from=saved.content_digest if saved and not has_poses else None)


def _score(recording: Recording, folder: Path, request: Request) -> Scored:
    evidence, functions = Evidence(recording), load_metrics(request.custom)
    mtc, mtc_errors = _measure_mtc(recording, request.assets) if request.mtc else (None, ())
    entries = []
    for rules in request.rules:
        score = score_evidence(evidence, rules)
        custom, errors = measure(functions, recording, rules)
        score = _with_mtc(score, mtc, recording) if request.mtc else score
        score = score.model_copy(update={"custom": custom, "events": score.events if request.keep_events else ()})
        entries.append(Entry.of(folder, score, (*errors, *mtc_errors)))
    return Scored(tuple(entries), mtc if request.keep_mtc else None)


def _measure_mtc(recording: Recording, assets: AssetOptions) -> tuple[MtcScore | None, tuple[str, ...]]:
    from clawback.jobs.mtc import recording_mtc

    try:
        return recording_mtc(recording, assets), ()
    except CorruptError:
        raise
    except ClawbackError as error:
        return None, (f"The MTC metrics failed: {error}",)


def _with_mtc(score: EpisodeScore, mtc: MtcScore | None, recording: Recording) -> EpisodeScore:
    if mtc is None:
        return score.model_copy(update={"mtc": dict.fromkeys(VALUE_LABELS)})
    events = [
        Event(
            kind="penetration",
            frame=found.frame,
            last_frame=found.last_frame,
            step=int(recording.frame_step[found.frame]),
            text=f"{found.link} is {found.depth_m * 100:.1f} cm inside "
            + ("the ground" if found.ground else spoken(recording, found.object)),
            link=found.link,
            other=found.object,
            depth_m=found.depth_m,
        )
        for found in (mtc.penetration.events if mtc.penetration else ())
    ]
    added = {"mtc": mtc.values(), "events": in_order([*score.events, *events]), "notes": (*score.notes, *mtc.notes)}
    return score.model_copy(update=added)
