"""The columns of a table. Each is a ratio of two sums over episodes, which covers means, rates and pooled values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from clawback.replay.mtc.result import VALUE_LABELS
from clawback.replay.score.result import NO_CALLS, BodyGroups, BodyScene, EpisodeScore
from clawback.replay.score.rules import Rules

Share: TypeAlias = tuple[float, float] | None  # What an episode adds above and below the line; None if it has no value.

HEADLINE = ("find_sr", "nav_sr_20cm", "nav_sr_1m", "interact_sr", "collision_step_percent")
_SWEPT_LABELS = {"nav_distance_m": ("nav_sr_20cm", "geo_nav_sr_20cm"), "nav_relaxed_distance_m": ("nav_sr_1m",)}


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str
    path: tuple[str, ...]  # Its place in metrics_summary.json.
    share: Callable[[EpisodeScore], Share]
    decimals: int | None = 1  # None for four significant figures.
    is_rate: bool = False  # Each episode passes or fails.

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def heading_in_sweep(self, key: str) -> str:
        """Without the threshold that is being swept."""
        swept = _SWEPT_LABELS.get(key, ())
        return re.sub(r"@\S+", "", self.heading) if self.name in swept else self.heading


def metrics_for(scores: Sequence[EpisodeScore], rules: Rules) -> tuple[Metric, ...]:
    """The paper's metrics, labelled with the thresholds in force, then any that the scores add."""
    return (*_success(rules), *_body_scene(), *_effort(), *_added(scores))


def _mean(value: float | None, scale: float = 1.0) -> Share:
    return None if value is None else (value * scale, 1.0)


def _pooled(total: float | None, count: int | None) -> Share:
    return None if total is None or count is None else (total, count)


def _success(rules: Rules) -> list[Metric]:
    def rate(flag: str, label: str) -> Metric:
        def share(score: EpisodeScore) -> Share:
            applies = score.success.is_interact_episode or "interact" not in flag
            return _mean(getattr(score.success, flag), 100) if applies else None

        return Metric(flag, label, "%", ("high_level_success_percent", flag), share, is_rate=True)

    near, loose = _length(rules.nav_distance_m), _length(rules.nav_relaxed_distance_m)
    return [
        rate("find_sr", "FindSR"),
        rate("geo_find_sr", "GeoFindSR"),
        rate("nav_sr_20cm", f"NavSR@{near}"),
        rate("geo_nav_sr_20cm", f"GeoNavSR@{near}"),
        rate("nav_sr_1m", f"NavSR@{loose}"),
        rate("interact_sr", "InteractSR"),
        rate("geo_interact_sr", "GeoInteractSR"),
    ]


def _length(metres: float) -> str:
    return f"{metres * 100:g}cm" if metres < 1 else f"{metres:g}m"


def _body_scene() -> list[Metric]:
    def physical(name: str, label: str, unit: str, share: Callable[[BodyScene], Share], *path: str) -> Metric:
        def eligible(score: EpisodeScore) -> Share:
            return share(score.body_scene) if score.body_scene.physical_metrics_eligible else None

        return Metric(name, label, unit, ("body_scene", *(path or [name])), eligible, 1 if unit == "%" else 2)

    def by_group(group: str) -> Metric:
        def share(body: BodyScene) -> Share:
            return _mean(getattr(body.by_body_group_step_fraction, group), 100)

        label = f"Collision, {group.replace('_', ' and ')}"
        return physical(f"collision_{group}_percent", label, "%", share, "collision_by_body_group_percent", group)

    def path_length(body: BodyScene) -> Share:
        return _pooled(body.affected_object_path_length_sum_m, body.mapped_affected_dynamic_object_count)

    return [
        physical("collision_step_percent", "Collision", "%", lambda body: _mean(body.collision_step_fraction, 100)),
        *map(by_group, BodyGroups.model_fields),
        physical(
            "disturbed_objects_per_episode",
            "Disturbed objects",
            "",
            lambda body: _mean(body.affected_dynamic_object_count),
        ),
        physical("disturbed_object_path_length_mean_m", "Disturbed path", "m", path_length),
    ]


def _effort() -> list[Metric]:
    def tokens(kind: str, label: str) -> Metric:
        def share(score: EpisodeScore) -> Share:
            cost = score.cost
            return None if cost.token_source == NO_CALLS else _pooled(getattr(cost, kind), cost.decision_steps)

        return Metric(f"{kind}_per_step", label, "per step", ("cost", f"{kind}_per_step"), share, 0)

    jerk, steps = "motion_jerk_m_s3", "average_steps"
    return [
        Metric(
            jerk,
            "Motion Jerk",
            "m/s^3",
            ("action_quality", jerk),
            lambda s: _mean(s.action_quality.motion_jerk_m_s3),
            2,
        ),
        Metric(steps, "Steps", "", ("cost", steps), lambda score: _mean(score.cost.decision_steps)),
        tokens("input_tokens", "Input tokens"),
        tokens("visible_output_tokens", "Output tokens"),
    ]


def _added(scores: Sequence[EpisodeScore]) -> list[Metric]:
    """Means over episodes. A custom metric that answers true or false is a rate."""

    def added(group: str, name: str) -> Metric:
        kinds = {type(getattr(score, group).get(name)) for score in scores}
        is_rate = kinds - {type(None)} == {bool}

        def share(score: EpisodeScore) -> Share:
            return _mean(getattr(score, group).get(name), 100 if is_rate else 1)

        label = VALUE_LABELS.get(name, name) if group == "mtc" else name
        return Metric(
            f"{group}.{name}", label, "%" if is_rate else "", (group, name), share, 1 if is_rate else None, is_rate
        )

    names = ((group, name) for group in ("mtc", "custom") for score in scores for name in getattr(score, group))
    return [added(group, name) for group, name in dict.fromkeys(names)]
