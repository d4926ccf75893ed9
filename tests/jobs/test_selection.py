import json
from collections import Counter

import pytest

from clawback.core.errors import ClawbackError
from clawback.jobs.recording.selection import Selection

SCENE = "108736689_177263340"


@pytest.fixture
def shards(fixtures):
    return fixtures / "benchmark" / "episodes"


def test_the_benchmarks_sets(shards):
    listed = json.loads((shards.parent / "val100.json").read_text())
    episodes = Selection("val100").select(shards)
    assert [(e.scene_id, e.episode_id) for e in episodes] == [
        (r["scene_id"], r["episode_id"]) for r in listed["episodes"]
    ]
    assert Counter(episode.object_category for episode in episodes) == listed["category_counts"]
    everything = Selection("fullval").select(shards)
    assert len(everything) == 148
    assert Selection("one").select(shards) == everything[:1]
    assert len(Selection("val100", scene_id=f"scenes/{SCENE}.scene_instance.json").select(shards)) == 20


def test_one_is_the_first_that_fits(shards):
    plants = Selection("fullval", object_category="Potted plant").select(shards)
    assert Selection(object_category="potted_plant").select(shards) == plants[:1]
    assert Selection(scene_id=SCENE, episode_id=23).select(shards)[0].key == f"{SCENE}_ep23_bed"


def test_a_list_as_people_save_it(shards, tmp_path):
    row = {"scene_id": SCENE, "episode_id": 23, "object_category": "Bed", "why": "hard"}
    (tmp_path / "list.json").write_text(json.dumps([row, row], indent=1), "utf-8-sig", newline="\r\n")
    assert [episode.key for episode in Selection(tmp_path / "list.json").select(shards)] == [f"{SCENE}_ep23_bed"]
    (tmp_path / "list.json").write_text(json.dumps({"episodes": [row | {"object_category": "tv"}]}))
    with pytest.raises(ClawbackError, match=r"lists episode 23 \(tv\)"):
        Selection(tmp_path / "list.json").select(shards)


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        (Selection("val10"), "Did you mean 'val100'"),
        (Selection(scene_id=SCENE[:-1]), f"Did you mean '{SCENE}'"),
        (Selection(episode_id=999), "id 999"),
        (Selection(object_category="coach"), "Did you mean 'couch'"),
    ],
)
def test_an_empty_selection_says_why(shards, selection, words):
    with pytest.raises(ClawbackError, match=words):
        selection.select(shards)
