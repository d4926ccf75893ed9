"""Sorting the rollouts of a tree into runs, and accounting for every one of them."""

import dataclasses
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeAlias, TypeVar

from clawback.replay.score.episode import dotted
from clawback.replay.score.result import EpisodeScore

State: TypeAlias = Literal["scored", "failed", "unreadable", "incomplete", "missing", "duplicate"]
Plans: TypeAlias = Mapping[Path, Collection[str]]  # The names of the rollouts that each output folder should hold.
Key = TypeVar("Key", bound=Hashable)

# HumanCLAW keeps these with each episode and pools over them, so they do not tell its runs apart.
PER_EPISODE_IN_HUMANCLAW = ("max_steps", "physics.contact_queries")
MAX_RETRIED = 4  # A folder that redoes more of a larger run, with other results, is a run of its own.


@dataclass(frozen=True)
class Entry:
    """One rollout. Only those in the state `scored` count towards a rate; the rest have a `reason`."""

    folder: Path
    state: State
    score: EpisodeScore | None = None
    reason: str = ""
    errors: tuple[str, ...] = ()  # Of added metrics, or of saving. The other scores stand.

    @classmethod
    def of(cls, folder: Path, score: EpisodeScore, errors: tuple[str, ...] = ()) -> Self:
        if score.status == "complete":
            return cls(folder, "scored", score, errors=errors)
        return cls(folder, "failed" if score.status == "failed" else "incomplete", score, score.outcome.text, errors)

    @property
    def name(self) -> str:
        return self.score.episode.name if self.score else "/".join(self.folder.parts[-2:])

    @property
    def root(self) -> Path:
        return root_of(self.folder)


def root_of(folder: Path) -> Path:
    """The output folder of the run, or shard, that made a rollout."""
    return folder.parent.parent if folder.name.startswith("rollout_") else folder.parent


@dataclass(frozen=True)
class Run:
    """Rollouts with one agent, engine, contact source, rule set and settings."""

    label: str
    entries: tuple[Entry, ...]
    has_plan: bool  # Without one, a rollout that left no folder cannot be missed.


def sort_into_runs(entries: Sequence[Entry], plans: Plans) -> list[Run]:
    groups = [part for group in _by_identity([e for e in entries if e.score]) for part in _split_repeats(group)]
    labels = _labels(groups)
    seen = {(entry.root, entry.name) for entry in entries}
    loose = [entry for entry in entries if not entry.score]
    home = _homes(groups, {entry.root for entry in loose} | set(plans), plans)
    if len(groups) in home.values():
        groups, labels = [*groups, []], [*labels, "unidentified"]
    for entry in loose:
        groups[home[entry.root]].append(entry)
    runs = []
    for index, (label, group) in enumerate(zip(labels, groups, strict=True)):
        roots = {root: plan for root, plan in plans.items() if home[root] == index}
        found = {entry.name for entry in group} | {name for root, name in seen if root in roots}
        absent = {name: root for root in reversed(roots) for name in roots[root] if name not in found}
        missing = [
            Entry(root / name, "missing", reason="planned, but not found") for name, root in sorted(absent.items())
        ]
        has_plan = bool(roots) or any(entry.root in plans for entry in group)
        runs.append(Run(label, (*_mark_duplicates(group), *missing), has_plan))
    return runs


def identity(score: EpisodeScore) -> dict[str, str]:
    """All that two scores must share in order to be pooled. The first four are what a table always names."""
    pooled = PER_EPISODE_IN_HUMANCLAW if score.agent.kind == "imported" else ()
    details = {key: value for key, value in score.settings.items() if key not in pooled}
    details |= {"profile": score.profile, "kind": score.agent.kind, **dict(dotted(score.agent.settings))}
    details["prompts"] = score.agent.prompts_sha256 and score.agent.prompts_sha256[:12]
    return {
        "agent": score.agent_label,
        "rules": score.rules.label,
        "engine": score.engine,
        "contacts": score.contact_source or "unavailable",
        **{f" {key}": value if isinstance(value, str) else json.dumps(value) for key, value in details.items()},
    }


def _partition(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    parts: dict[Key, list[Entry]] = {}
    for entry in entries:
        parts.setdefault(key(entry), []).append(entry)
    return parts


def _by_identity(entries: Sequence[Entry]) -> list[list[Entry]]:
    """A `metrics.json` without its manifest states fewer settings, and joins the largest run that agrees with it."""
    parts = _partition(entries, lambda entry: frozenset(identity(entry.score).items() if entry.score else ()))
    for key in [key for key, part in parts.items() if part[0].score and not part[0].score.settings]:
        if fuller := [part for other, part in parts.items() if key < other]:
            max(fuller, key=len).extend(parts.pop(key))
    return list(parts.values())


def _split_repeats(group: list[Entry]) -> list[list[Entry]]:
    """Two folders that hold mostly the same episodes, with other results, are two runs, whatever their settings say.

    HumanCLAW's files do not name the model, so this is all that tells its runs apart. Shards, copies and a few
    retried episodes stay together.
    """
    if len(roots := {entry.root for entry in group}) == 1:
        return [group]
    depth = len(Path(os.path.commonpath(roots)).parts)
    folders = list(_partition(group, lambda entry: entry.root.parts[depth : depth + 1]).values())
    parts = [part for folder in folders for part in _split_repeats(folder)]
    results = [{entry.name: entry for entry in part if entry.state == "scored"} for part in parts]
    holders = Counter(name for result in results for name in result)
    repeated = [result for result in results if 2 * sum(holders[name] > 1 for name in result) > len(result)]
    if any(_is_repeat(one, other) for one in repeated for other in results if other is not one):
        return parts
    return [group]


def _is_repeat(one: Mapping[str, Entry], other: Mapping[str, Entry]) -> bool:
    shared = one.keys() & other.keys()
    differing = sum(_differ(one[name], other[name]) for name in shared)
    smaller, larger = sorted([len(one), len(other)])
    return differing > 0 if 2 * len(shared) > larger else 2 * len(shared) > smaller and differing > MAX_RETRIED


def _differ(one: Entry, other: Entry) -> bool:
    parts = "success", "body_scene", "action_quality", "cost"
    return any(getattr(one.score, part, None) != getattr(other.score, part, None) for part in parts)


def _homes(groups: Sequence[list[Entry]], roots: Iterable[Path], plans: Plans) -> dict[Path, int]:
    """For each folder, the run that answers for what is unreadable or missing there: `len(groups)` if none can."""
    held: dict[Path, Counter[int]] = {}
    for index, group in enumerate(groups):
        for entry in group:
            held.setdefault(entry.root, Counter())[index] += 1

    def home(root: Path) -> int:
        if root in held:
            return held[root].most_common(1)[0][0]
        shards = {home(other) for other in held if root in plans and plans.get(other) == plans[root]}
        return shards.pop() if len(shards) == 1 else 0 if len(groups) == 1 else len(groups)

    return {root: home(root) for root in roots}


def _mark_duplicates(group: list[Entry]) -> list[Entry]:
    """Of rollouts with one name, a finished one counts: the one in its proper folder, and nearest the run's others."""
    sizes = Counter(entry.root for entry in group)

    def rank(entry: Entry) -> tuple[object, ...]:
        misplaced = "/".join(entry.folder.parts[-2:]) != entry.name
        return entry.state != "scored", misplaced, -sizes[entry.root], len(entry.folder.parts), entry.folder

    marked = []
    for same in _partition(group, lambda entry: entry.name).values():
        kept, *others = sorted(same, key=rank)
        marked.append(kept)
        for entry in others:
            reason = (
                f"{entry.folder} repeats {kept.folder}, with {'other' if _differ(kept, entry) else 'equal'} results"
            )
            is_named = entry.state == "unreadable"  # It stays an error, whatever else is there.
            marked.append(entry if is_named else dataclasses.replace(entry, state="duplicate", reason=reason))
    return marked


def _labels(groups: Sequence[list[Entry]]) -> list[str]:
    """The agent's name, and whatever tells the run from the others of that agent: failing all else, its folder."""
    identities = [identity(group[0].score) for group in groups if group[0].score]
    labels = []
    for mine in identities:
        rivals = [other for other in identities if other["agent"] == mine["agent"]]
        keys = dict.fromkeys(key for other in rivals for key in other)
        differing = [key for key in keys if any(other.get(key) != mine.get(key) for other in rivals)]
        shown = [key for key in differing if not key.startswith(" ")]
        if any(other != mine and all(other[key] == mine[key] for key in shown) for other in rivals):
            shown = differing
        labels.append(", ".join([mine["agent"], *(f"{key.strip()}={mine.get(key, 'unset')}" for key in shown)]))
    roots = [Path(os.path.commonpath([entry.root for entry in group])) for group in groups]
    base = Path(os.path.commonpath(roots)) if roots else Path()
    return [
        f"{label} in {root.relative_to(base) if root != base else root.name}" if labels.count(label) > 1 else label
        for label, root in zip(labels, roots, strict=True)
    ]
