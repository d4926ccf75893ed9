"""How an episode ended, in words."""

from clawback.replay.score.result import EpisodeScore, Outcome, OutcomeKind

OUTCOME_LABELS: dict[OutcomeKind, str] = {
    "success": "success",
    "did_not_sit": "arrived, did not sit",
    "stopped_short": "stopped short",
    "step_limit": "step limit",
    "never_saw_target": "never saw the target",
    "model_failure": "model failure",
    "failed": "failed",
    "incomplete": "incomplete",
    "unavailable": "unavailable",
}


def with_outcome(score: EpisodeScore) -> EpisodeScore:
    kind, text = _unfinished(score) or _finished(score)
    return score.model_copy(update={"outcome": Outcome(kind=kind, text=text)})


def _unfinished(score: EpisodeScore) -> tuple[OutcomeKind, str] | None:
    steps = score.cost.decision_steps
    after = f"after {steps} decision{'' if steps == 1 else 's'}"
    if score.end_reason == "model_error":
        return "model_failure", f"model failure {after}"
    if score.status == "failed":
        return "failed", f"{'physics failure' if score.end_reason == 'physics_error' else 'failed'} {after}"
    if score.status != "complete":
        return "incomplete", f"incomplete: the recording ends {after}"
    if steps and score.interventions is not None and score.interventions.planner_fallbacks == steps:
        return "model_failure", "model failure: the planner never answered"
    return None


def _finished(score: EpisodeScore) -> tuple[OutcomeKind, str]:
    """Success is the task as instructed: InteractSR where it says to sit, and NavSR elsewhere."""
    success, target = score.success, score.episode.object_category.replace("_", " ")
    distance_m = success.final_body_target_aabb_distance_m
    away = "" if distance_m is None else f" {_metres(distance_m)} from the {target}"
    if success.is_interact_episode and success.interact_sr:
        return "success", f"sat on the {target} and stopped"
    if not success.is_interact_episode and success.nav_sr_20cm:
        return "success", f"stopped at the {target}"
    if success.geo_find_sr is False and not success.geo_nav_sr_20cm:
        ending = "stopped" if success.active_stop else "reached the step limit"
        return "never_saw_target", f"never saw the target, and {ending}{away}"
    if not success.active_stop:
        return "step_limit", f"reached the step limit{away}"
    if success.nav_sr_20cm is False and distance_m is not None:
        return "stopped_short", f"stopped {_metres(distance_m)} short of the {target}"
    if success.nav_sr_20cm and success.interact_sr is False:
        how = "left it before stopping" if success.geo_interact_sr else "missed the seat" if success.n_sit else ""
        return "did_not_sit", f"reached the {target}, but {how or 'did not sit'}"
    return "unavailable", "stopped; the evidence to judge it is unavailable"


def _metres(distance_m: float) -> str:
    return f"{distance_m:.1f} m" if distance_m >= 1 else f"{distance_m:.2f} m"
