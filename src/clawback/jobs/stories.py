"""The scores that a video or a page shows for one rollout."""

from clawback.core.store import METRICS_FILE, Recording
from clawback.jobs.sources import Source
from clawback.replay.score import EpisodeScore, Rules, score_recording


def score_to_show(source: Source, recording: Recording, rules: Rules | None) -> EpisodeScore:
    """As `metrics` gives them: without `rules`, a HumanCLAW folder's saved scores stand, and only events are added."""
    if not keeps_saved_scores(source, rules) or not (source.path / METRICS_FILE).exists():
        return score_recording(recording, rules)
    from clawback.replay.score.saved import read_score

    saved = read_score(source.path)
    return saved.model_copy(update={"events": score_recording(recording, saved.rules).events})


def keeps_saved_scores(source: Source, rules: Rules | None) -> bool:
    return rules is None and source.kind == "humanclaw" and source.trajectory is None
