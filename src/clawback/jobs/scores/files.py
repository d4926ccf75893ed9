"""The files around scoring: the plans that it reads, and the results that it writes."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from clawback.batch import BatchOptions
from clawback.core.choices import Breakdown
from clawback.core.errors import ClawbackError, UsageError
from clawback.core.files import absolute, read_bytes, write_atomically, write_if_changed
from clawback.core.scene.assets import AssetOptions
from clawback.core.scene.episodes import scene_label
from clawback.core.scene.plan import PLAN_FILE, RunPlan, read_plan
from clawback.core.store import METRICS_FILE, STORE_NAME
from clawback.jobs.inputs.search import Source
from clawback.jobs.inputs.sources import Paths, as_list
from clawback.replay.score import EpisodeScore, Summary
from clawback.replay.score.documents import summary_document, summary_rows, sweep_document
from clawback.replay.score.formats import to_csv
from clawback.replay.score.result import EpisodeName, to_json
from clawback.replay.score.runs import root_of

SUMMARY_FILE = "metrics_summary.json"


def find_plans(
    paths: Paths, sources: Sequence[Source], listed: frozenset[str] | None = None
) -> tuple[dict[Path, frozenset[str]], list[str]]:
    """What each output folder should hold, and the errors. A plan above PATH is not PATH's to answer for."""
    roots = dict.fromkeys(root_of(absolute(source.folder)) for source in sources)
    if listed:
        return dict.fromkeys(roots, listed), []
    trees = set(map(absolute, _folders(paths)))

    def inside(folders: Iterable[Path]) -> set[Path]:
        return {folder for folder in folders if not trees.isdisjoint([folder, *folder.parents])}

    # A shard that died before its first rollout leaves only its plan, beside the other shards.
    siblings = (plan.parent for above in inside(root.parent for root in roots) for plan in above.glob(f"*/{PLAN_FILE}"))
    plans, errors = {}, []
    for root in sorted(inside([*roots, *trees, *siblings])):
        try:
            if plan := read_plan(root):
                plans[root] = _names(plan)
        except ClawbackError as error:
            errors.append(str(error))
    return plans, errors


def listed_rollouts(episodes: str | Path, assets: AssetOptions) -> frozenset[str]:
    """The first rollout of each episode in a JSON list, or in a set that `run --episodes` knows by name."""
    from clawback.jobs.recording.selection import SETS, Selection, category_name, read_episode_list

    if episodes not in SETS:
        rows = read_episode_list(Path(episodes))
        found = [
            (scene_label(row.scene_id), row.episode_id.strip(), category_name(row.object_category)) for row in rows
        ]
    elif folder := assets.episodes():
        found = [(each.scene_id, each.episode_id, each.object_category) for each in Selection(episodes).select(folder)]
    else:
        raise UsageError(f"--episodes {episodes} needs --humanclaw or --episodes-dir. Give one, or a JSON list.")
    return frozenset(EpisodeName(scene_id=s, episode_id=e, object_category=c).name for s, e, c in found)


@functools.lru_cache(maxsize=4)
def _names(plan: RunPlan) -> frozenset[str]:
    """Cached, because every shard has the same plan."""
    return frozenset(EpisodeName(**dict(planned)).name for planned in plan.rollouts)


def _folders(paths: Paths) -> list[Path]:
    return [item for item in as_list(paths) if isinstance(item, Path) and item.is_dir()]


def summary_path(
    paths: Paths, sources: Sequence[Source], output: str | Path | None, as_saved: bool, batch: BatchOptions
) -> Path:
    """Where the summary goes. HumanCLAW's own gives way only to a summary of the same saved scores."""
    trees = [tree for tree in _folders(paths) if absolute(tree) != absolute(sources[0].path)]
    if not output and len(sources) > 1 and len(trees) != 1:
        raise UsageError(f"--write-json saves {SUMMARY_FILE} in PATH, so name one folder, or use --output.")
    folder = Path(output) if output else trees[0] if trees else sources[0].folder
    if batch.shard:
        return folder / SUMMARY_FILE.replace(".", ".shard_{}_of_{}.".format(*batch.shard))
    if not as_saved:
        _keep_foreign(folder / SUMMARY_FILE)
    return folder / SUMMARY_FILE


def _keep_foreign(path: Path) -> None:
    if path.is_file() and (data := read_bytes(path)) and b'"contact_source"' not in data:
        raise ClawbackError(f"{path} was not written by Clawback, and is never replaced. Name another --output.")


def write_score(score: EpisodeScore, folder: Path) -> None:
    if not (folder / STORE_NAME).exists():
        _keep_foreign(folder / METRICS_FILE)
    write_if_changed(folder / METRICS_FILE, (score.to_json(indent=2) + "\n").encode())


def write_summary(runs: Sequence[Summary], by: Breakdown | None, path: Path) -> Path:
    write_atomically(path, to_json(summary_document(runs, by), indent=2) + "\n")
    return path


def sweep_csv(key: str, points: Mapping[float, Sequence[Summary]], by: Breakdown | None) -> str:
    return to_csv([{key: value, **row} for value, runs in points.items() for row in summary_rows(runs, by)])


def write_sweep(
    key: str,
    points: Mapping[float, Sequence[Summary]],
    by: Breakdown | None,
    output: str | Path | None,
    plot: str | Path | None,
) -> tuple[Path, ...]:
    written = []
    if output:
        written = [Path(output, f"sweep_{key}{suffix}") for suffix in (".json", ".csv")]
        write_atomically(written[0], to_json(sweep_document(key, points, by), indent=2) + "\n")
        write_atomically(written[1], sweep_csv(key, points, by))
        plot = plot or written[0].with_suffix(".png")
    if plot and any(run.scores for runs in points.values() for run in runs):
        from clawback.compose.sweep_plot import plot_sweep

        plot_sweep(key, points, Path(plot))
        written.append(Path(plot))
    return tuple(written)
