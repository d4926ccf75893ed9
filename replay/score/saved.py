"""Scores that are already in a `metrics.json`, read as they stand."""

from pathlib import Path

from clawback.core.files import read_model, validate
from clawback.core.store import METRICS_FILE
from clawback.replay.humanclaw.folder import MANIFEST
from clawback.replay.humanclaw.manifest import Manifest
from clawback.replay.score.episode import describe_settings
from clawback.replay.score.outcome import with_outcome
from clawback.replay.score.result import EpisodeScore
from clawback.replay.score.rules import Rules


def read_score(folder: Path) -> EpisodeScore:
    """What a file of HumanCLAW's leaves unsaid comes from the manifest beside it, if there is one."""
    path = folder / METRICS_FILE
    score = read_model(EpisodeScore, path)
    if score.content_digest is not None:
        return score
    thresholds = {
        "find_pixel_threshold": score.success.find_pixel_threshold,
        "fixed_contact_min_height_m": score.body_scene.fixed_contact_min_height_m,
        "initial_penetration_threshold_m": score.body_scene.initial_penetration_threshold_m,
    }
    known: dict[str, object] = {
        "rules": validate(Rules, {"name": "humanclaw", **thresholds}, path),
        "end_reason": "stop" if score.success.active_stop else "step_limit",
    }
    if (origin := folder / MANIFEST).is_file():
        manifest = read_model(Manifest, origin)
        settings = manifest.to_settings(origin)
        known["settings"] = describe_settings(settings, manifest.to_pins(), "humanclaw")
        if not score.success.active_stop and score.cost.decision_steps < settings.max_steps:
            known |= {"status": "incomplete", "end_reason": "crashed"}
    return with_outcome(score.model_copy(update=known))
