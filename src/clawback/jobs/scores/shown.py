"""The scores that a video or a page shows for one rollout, which are those of `metrics`."""

from clawback.core.scene.assets import AssetOptions
from clawback.core.store import Recording
from clawback.jobs.inputs.search import Source
from clawback.jobs.scores.worker import Request, score_source
from clawback.replay.score import Entry, EpisodeScore, Rules, score_recording


def entry_of(source: Source, rules: Rules | None, assets: AssetOptions) -> Entry:
    """Without `rules`, a HumanCLAW folder's saved scores stand."""
    request = Request(
        rules=(rules or Rules(),),
        assets=assets,
        custom=(),
        mtc=False,
        contacts="estimated",
        keep_saved=rules is None and source.trajectory is None,
        keep_mtc=False,
        write=False,
        output=None,
    )
    return score_source(source, request).entries[0]


def score_to_show(entry: Entry, recording: Recording) -> EpisodeScore:
    """The entry's score, with the events that a saved one lacks."""
    if entry.score is None:
        return score_recording(recording)
    if entry.score.content_digest == recording.content_digest:
        return entry.score
    return entry.score.model_copy(update={"events": score_recording(recording, entry.score.rules).events})
