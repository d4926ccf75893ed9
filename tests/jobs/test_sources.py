import json
import shutil
from pathlib import Path

import pytest
from crash.episode import record

from clawback.core.errors import ClawbackError, UsageError
from clawback.core.scene.assets import AssetOptions
from clawback.jobs.inputs.archive import write_pack
from clawback.jobs.inputs.sources import find_sources, open_source, output_folder, refuse_to_replace


def tree(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def found(*paths):
    return [(source.kind, str(source.relative)) for source in find_sources(paths)]


def test_every_kind_of_rollout_is_found_once_and_nothing_else(tmp_path):
    root = tree(
        tmp_path / "结果 ü",
        *("a/rollout_00/rollout.zarr/zarr.json", "a/rollout_00/metrics.json", "a/rollout_00/rollout.zarr.zip"),
        *("a/rollout_00/earlier/attempt_00/rollout.zarr/zarr.json", "a/rollout_01/earlier/attempt_00/metrics.json"),
        *("a/rollout_02/.rollout.new/zarr.json", "b/rollout_00/metrics.json", "c/step000_percept_mid_low.json"),
        *("d/rollout.zarr.zip", "d/metrics.json", "e.zarr.zip", "e/metrics.json", "earlier/replay_manifest.json"),
        *("notes.zip", "weights.zarr/zarr.json", "metrics_summary.json", "f.zarr/header/json/zarr.json"),
    )
    write_pack(root / "shared.zip", record(tmp_path / "one"), None)
    (root / "0-link").symlink_to(root / "b")
    (root / "a" / "loop").symlink_to(root)
    (root / "g").symlink_to(tmp_path / "one")
    assert sorted(found(root), key=lambda pair: pair[1]) == [
        *(("store", "a/rollout_00"), ("humanclaw", "b/rollout_00"), ("humanclaw", "c"), ("zip", "d"), ("zip", "e")),
        *(("humanclaw", "earlier"), ("store", "f"), ("store", "g"), ("zip", "shared")),
    ]


def test_output_mirrors_the_tree_and_one_rollout_goes_straight_into_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path, "x/rollout_00/rollout.zarr/zarr.json", "y/rollout_00/metrics.json", "z.zip"))
    for one in ("x/rollout_00", "x/rollout_00/rollout.zarr", "y/rollout_00/", "z.zip"):
        assert output_folder(find_sources(one)[0], "out") == Path("out")
    assert output_folder(find_sources("x")[0], "out") == Path("out/rollout_00")
    assert [output_folder(each, None) for each in find_sources(["x", "z.zip"])] == [Path("x/rollout_00"), Path("z")]
    assert found("x/rollout_00", tmp_path / "y", "x") == [("store", "x/rollout_00"), ("humanclaw", "y/rollout_00")]
    monkeypatch.chdir("x/rollout_00/rollout.zarr")
    assert find_sources(".")[0].folder == tmp_path / "x/rollout_00"


def test_a_path_without_rollouts_is_an_error_even_beside_one_with(tmp_path):
    tree(tmp_path, "full/metrics.json", "empty/notes.txt")
    with pytest.raises(ClawbackError, match=r"No rollout was found in .*empty"):
        find_sources([tmp_path / "full", tmp_path / "empty"])
    for path, message in [("absent", "does not exist"), ("empty/notes.txt", "is not a rollout")]:
        with pytest.raises(UsageError, match=message):
            find_sources(tmp_path / path)


ROWS = [{"episode_key": "雪 1", "rollout_dir": "a/r 0"}, {"episode_key": 2, "rollout_dir": "b", "note": "any"}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(LINES).encode(),
        ("\r\n\r\n".join(LINES) + "\r\n \r\n").encode("utf-8-sig"),
        "\r".join(LINES).replace("/", "\\\\").encode("utf-16"),
        "\n".join(LINES + LINES).encode(),
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, data):
    (tree(tmp_path, "a/r 0/metrics.json", "b/rollout_00/metrics.json") / "m.jsonl").write_bytes(data)
    listed = [(source.name, source.path) for source in find_sources(tmp_path / "m.jsonl")]
    assert listed == [("雪 1", tmp_path / "a/r 0"), ("2", tmp_path / "b/rollout_00")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"episode_key": "k", "rolout_dir": "b"}, "line 2: .*'rolout_dir' meant to be 'rollout_dir'"),
        ({"episode_key": "k", "rollout_dir": "b", "trajectory_pth": "t"}, "line 2: .*mean 'trajectory_path'"),
        ({"episode_key": "../k", "rollout_dir": "b"}, "line 2: .*inside the output"),
        ({"episode_key": "/k", "rollout_dir": "b"}, "line 2: .*inside the output"),
        ({"episode_key": "k", "rollout_dir": "gone"}, "line 2: 'gone' does not exist"),
        ({"episode_key": "k", "rollout_dir": "a"}, "line 2: .*already listed as 'first'"),
        ({"episode_key": "k", "rollout_dir": "twice"}, "line 2: .*Give the full path"),
        ({"episode_key": "first", "rollout_dir": "b"}, "both called 'first'"),
    ],
)
def test_a_manifest_s_mistakes_are_named(tmp_path, monkeypatch, row, message):
    tree(tmp_path, *(f"{name}/metrics.json" for name in ("a", "b", "twice", "here/twice")))
    monkeypatch.chdir(tmp_path / "here")
    (tmp_path / "m.jsonl").write_text('{"episode_key": "first", "rollout_dir": "a"}\n' + json.dumps(row))
    with pytest.raises(ClawbackError, match=message):
        find_sources(tmp_path / "m.jsonl")


def test_only_our_own_files_are_replaced_beside_a_humanclaw_rollout(tmp_path):
    (source,) = find_sources(tree(tmp_path, "r/metrics.json", "r/ego.mp4", "out/ego.mp4") / "r")
    refuse_to_replace(source, tmp_path / "r/exo.mp4", ours=False)
    refuse_to_replace(source, tmp_path / "r/ego.mp4", ours=True)
    refuse_to_replace(source, tmp_path / "out/ego.mp4", ours=False)
    with pytest.raises(ClawbackError, match="never replaced"):
        refuse_to_replace(source, tmp_path / "out/../r/ego.mp4", ours=False)


def test_a_humanclaw_folder_is_imported_once_for_each_content_and_set_of_assets(tmp_path, humanclaw, fixture_assets):
    folder = shutil.copytree(humanclaw / "rollouts/flat_ep3_toilet/rollout_00", tmp_path / "rollout_00")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (source,) = find_sources(folder)
    first = open_source(source, fixture_assets, evidence=False)
    assert open_source(source, fixture_assets, evidence=False).path == first.path
    assert open_source(source, AssetOptions(), evidence=False).path != first.path
    assert {path: path.read_bytes() for path in folder.iterdir()} == before

    next(first.path.glob("decisions/json/c/*")).unlink()
    assert open_source(source, fixture_assets, evidence=False).decisions[0].action.is_stop

    step = json.loads(before[folder / "step000_percept_mid_low.json"])
    step["response"]["visible_state"] = "edited"
    (folder / "step000_percept_mid_low.json").chmod(0o644)
    (folder / "step000_percept_mid_low.json").write_text(json.dumps(step))
    assert open_source(source, fixture_assets, evidence=False).decisions[0].plan.visible_state == "edited"
