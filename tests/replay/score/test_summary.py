import csv
import io
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats
from toy_recordings import toy

from clawback.core.errors import ClawbackError
from clawback.core.header import AgentInfo
from clawback.replay.score import Entry, Rules, compare_runs, score_recording, summarise
from clawback.replay.score.bootstrap import _tail, estimate
from clawback.replay.score.formats import Table, to_csv, to_markdown
from clawback.replay.score.summary import Counts


@pytest.fixture(scope="module")
def entry(tmp_path_factory):
    base = score_recording(toy(tmp_path_factory.mktemp("toy")))

    def make(number, near=True, root="/run", scene="home", index=0, body=None, **changes):
        episode = {"episode_id": str(number), "scene_id": scene, "rollout_index": index}
        parts = {"episode": episode, "success": {"nav_sr_20cm": near}, "body_scene": body or {}}
        changes |= {part: getattr(base, part).model_copy(update=update) for part, update in parts.items()}
        score = base.model_copy(update=changes)
        return Entry.of(Path(root, score.episode.name), score)

    make.settings = base.settings
    return make


def names(*numbers):
    return frozenset(f"home_ep{number}_tv/rollout_00" for number in numbers)


def test_every_rollout_is_accounted_for_once(entry):
    entries = [
        entry(0),
        entry(1, near=False),
        entry(0, near=False, root="/run/a_copy"),
        entry(2, status="failed"),
        entry(3, status="recording"),
        Entry(Path("/run/home_ep4_tv/rollout_00"), "unreadable"),
    ]
    (run,) = summarise(entries, {Path("/run"): names(*range(7))})
    assert run.counts == Counts(planned=7, scored=2, failed=2, incomplete=1, missing=2, duplicate=1, unreadable=1)
    assert (run["nav_sr_20cm"].value, run["nav_sr_20cm"].episodes) == (50, 2)
    assert "with other results" in next(each.reason for each in run.entries if each.state == "duplicate")


def test_shards_pool_and_a_dead_one_shows_as_missing(entry):
    plans = {Path(f"/run/shard{number}"): names(*range(6)) for number in range(3)}
    entries = [entry(number, root=f"/run/shard{number // 2}") for number in range(4)]
    (run,) = summarise(entries, plans)
    assert (run.counts.planned, run.counts.scored, run.counts.missing) == (6, 4, 2)


def test_a_retry_stands_in_for_a_failure(entry):
    (run,) = summarise([entry(0, status="failed"), entry(1), entry(0, root="/retry")])
    assert (run.counts.scored, run.counts.failed, run.counts.duplicate) == (2, 0, 1)


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"agent": AgentInfo(kind="model", name="another")}, "another"),
        ({"agent": AgentInfo(kind="scripted", name="route")}, "scripted agent (no model)"),
        ({"agent": AgentInfo(kind="model", name="some-model", settings={"t": 1})}, "some-model, t=1"),
        ({"engine": "habitat"}, "some-model, engine=habitat"),
        ({"contact_source": "estimated"}, "some-model, contacts=estimated"),
        ({"rules": Rules(name="humanclaw")}, "some-model, rules=humanclaw"),
        ({"settings": {"max_steps": 5}}, "some-model, max_steps=5"),
    ],
)
def test_what_differs_gets_its_own_row(entry, change, label):
    change = change | {"settings": entry.settings | change.get("settings", {})}
    runs = summarise([entry(0), entry(1, **change), entry(2)], {Path("/run"): names(0, 1, 2)})
    assert [(run.counts.scored, run.counts.missing) for run in runs] == [(2, 0), (1, 0)]
    assert runs[1].label == label


def test_two_runs_with_equal_settings_are_told_apart_by_their_results(entry):
    def run(root, near):
        return [entry(number, near, f"{root}/shard{number % 2}") for number in range(6)]

    runs = summarise(run("/all/a", True) + run("/all/b", False))
    assert {run.label: run["nav_sr_20cm"].value for run in runs} == {"some-model in a": 100, "some-model in b": 0}
    subset = summarise([entry(n) for n in range(20)] + [entry(n, False, "/subset") for n in range(5)])
    assert [run.counts.scored for run in subset] == [20, 5]
    (copied,) = summarise(run("/all/a", True) + run("/all/b", True))
    assert (copied.counts.scored, copied.counts.duplicate) == (6, 6)


def test_an_unavailable_value_is_neither_a_failure_nor_a_zero(entry):
    (run,) = summarise([entry(0), entry(1, near=None)])
    assert (run["nav_sr_20cm"].value, run["nav_sr_20cm"].episodes) == (100, 1)
    assert run["interact_sr"].value is run["disturbed_object_path_length_mean_m"].value is None


def test_path_length_is_pooled_over_objects(entry):
    def body(count, total):
        return {"mapped_affected_dynamic_object_count": count, "affected_object_path_length_sum_m": total}

    (run,) = summarise([entry(0, body=body(1, 5.0)), entry(1, body=body(3, 3.0)), entry(2)])
    assert run["disturbed_object_path_length_mean_m"].value == 2


def test_intervals_match_scipy_on_whole_scenes():
    random = np.random.default_rng(1)
    scenes = random.integers(41, size=1218)
    passed = random.random(1218) < random.beta(2, 3, 41)[scenes]
    shares = [(100.0 * each, 1.0) for each in passed]
    ours = estimate(list(map(str, scenes)), shares)
    theirs = stats.bootstrap(
        (np.bincount(scenes, 100.0 * passed), np.bincount(scenes)),
        lambda top, bottom, axis: top.sum(axis) / bottom.sum(axis),
        paired=True,
        method="percentile",
        confidence_level=1 - 2 * _tail(41),
        random_state=0,
    )
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval), abs=0.4)
    assert ours == estimate(list(map(str, scenes[::-1])), shares[::-1])
    assert ours != estimate(list(map(str, scenes)), shares, seed=1)


@pytest.mark.parametrize("scenes", [5, 10, 41])
def test_the_tail_follows_students_distribution(scenes):
    widened = stats.t.ppf(0.975, scenes - 1) * np.sqrt(scenes / (scenes - 1))
    assert stats.norm.isf(_tail(scenes)) == pytest.approx(widened, abs=0.01)


def test_too_few_scenes_give_no_interval():
    assert estimate(list("abcd") * 50, [(1.0, 1.0)] * 200).interval is None
    assert estimate(list("abcde"), [(1.0, 1.0)] * 4 + [(0.0, 0.0)]).interval is None
    assert estimate(list("abcde"), [(1.0, 1.0)] * 5).interval == (1, 1)


def test_a_comparison_pairs_episodes(entry):
    """Scenes differ widely, but each gains one episode in four, so the paired difference is certain."""

    def run(gain, count):
        entries = [entry(n, n % 4 < n // 4 % 4 + gain, scene=f"s{n // 4}") for n in range(24)]
        return summarise([*entries, entry(count)])[0]

    comparison = compare_runs(run(0, 98), run(1, 99))
    change = comparison.differences["nav_sr_20cm"].change
    assert (change.value, change.episodes) == (pytest.approx(25), 24)
    assert change.interval == pytest.approx((25, 25))
    assert (comparison.only_in_a, comparison.only_in_b) == (tuple(names(98)), tuple(names(99)))
    assert [(flip.gained, flip.lost) for flip in comparison.flips] == [(("nav_sr_20cm",), ())] * 6


def test_a_value_on_one_side_alone_is_no_difference(entry):
    (a,), (b,) = summarise([entry(0), entry(1, near=False)]), summarise([entry(0), entry(1, near=None)])
    comparison = compare_runs(a, b)
    difference = comparison.differences["nav_sr_20cm"]
    assert (difference.a, difference.b, difference.change.value, comparison.flips) == (100, 100, 0, ())


def test_two_rollouts_of_one_episode_pair(entry):
    assert compare_runs(summarise([entry(0)])[0], summarise([entry(0, index=1)])[0]).paired == 1


def test_runs_that_cannot_be_compared(entry):
    (a,) = summarise([entry(0)])
    with pytest.raises(ClawbackError, match="share no scored episode"):
        compare_runs(a, summarise([entry(1)])[0])
    with pytest.raises(ClawbackError, match="--rules"):
        compare_runs(a, summarise([entry(0, rules=Rules(name="humanclaw"))])[0])


def test_text_stays_text_in_csv():
    row = {"=a": "=1+1", "b": " @SUM(A1)", "c": "\t-2", "d": 'x,"y"\n=z', "e": "007", "f": -1.5, "g": None, "h": True}
    read = list(csv.reader(io.StringIO(to_csv([row])), quoting=csv.QUOTE_NONNUMERIC))
    assert read == [["'=a", *"bcdefgh"], ["'=1+1", "' @SUM(A1)", "' -2", 'x,"y" =z', "007", -1.5, "", 1]]


def test_text_stays_text_in_markdown():
    text = "<b>x</b> | *y* _z_ a_b ![i](u) `c` &amp; \\"
    tokens = MarkdownIt("commonmark").enable("table").parse(to_markdown([Table(text, ["h"], [[text]], [text])]))
    inline = [[(child.type, child.content) for child in token.children] for token in tokens if token.children]
    assert inline == [[("text", text)], [("text", "h")], [("text", text)], [("text", text)]]
