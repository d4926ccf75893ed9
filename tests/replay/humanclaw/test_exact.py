"""HumanCLAW's rollouts on the real Habitat-Sim."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from habitat_builds import needs_habitat

import clawback
from clawback.core.errors import ClawbackError
from clawback.core.scene.skeleton import LINK_NAMES
from clawback.core.store import Recording
from clawback.jobs.inputs.conversion import Import
from clawback.replay.score import score_recording

pytestmark = needs_habitat
WITH_METRICS = """flat_ep0_couch flat_ep1_tv flat_ep2_potted_plant flat_ep3_toilet flat_ep4_bed flat_ep5_chair
flat_ep7_potted_plant flat_ep8_bed house_ep0_tv"""


@pytest.fixture
def rollout(humanclaw):
    return lambda name: humanclaw / "rollouts" / name / "rollout_00"


@pytest.fixture
def verify(fixture_assets):
    return lambda path: clawback.verify_rollouts(path, assets=fixture_assets)[0].unwrap()


def altered(source, folder, array=None, index=None, **execution):
    """A copy with the last bit of one saved value flipped, or with other execution flags, and a manifest to match."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    manifest, after = json.loads((folder / "replay_manifest.json").read_text()), folder / "trajectory_after.npz"
    if array:
        arrays = dict(np.load(after))
        arrays[array].view(np.uint32)[index] ^= 1
        np.savez(after, **arrays)
    manifest["files"][after.name]["sha256"] = hashlib.sha256(after.read_bytes()).hexdigest()
    manifest["execution"] |= execution
    (folder / "replay_manifest.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("name", [*WITH_METRICS.split(), "flat_ep6_toilet"])
def test_every_fixture_is_exact(name, rollout, verify):
    assert verify(rollout(name)).verdict == "exact"


@pytest.mark.parametrize("name", WITH_METRICS.split())
def test_replayed_contacts_and_their_scores_are_humanclaws(name, rollout, humanclaw, fixture_assets, tmp_path):
    recording = Recording(Import(rollout(name), fixture_assets, contacts="replayed").write(tmp_path))
    truth, names = np.load(humanclaw / "truth" / name / "truth.npz"), recording.header.world.names
    contacts, pairs = (table[table.frame >= 0] for table in (recording.contacts, recording.pairs))
    assert recording.header.contact_source == "replayed"
    assert contacts.frame.tolist() == truth["contact_frame"].tolist()
    assert [LINK_NAMES[link] for link in contacts.link] == truth["contact_link"].tolist()
    assert [names[other] for other in contacts.other] == truth["contact_other"].tolist()
    assert contacts.point.ravel().tolist() == truth["contact_position"].ravel().tolist()
    assert (-contacts.depth).tolist() == truth["contact_distance"].tolist()
    assert {(f, frozenset((names[a], names[b]))) for f, a, b in zip(*pairs.columns().values(), strict=True)} == {
        (f, frozenset(two)) for f, *two in zip(truth["pair_frame"], truth["pair_a"], truth["pair_b"], strict=True)
    }

    ours = json.loads(score_recording(recording, "humanclaw").to_json())
    theirs = json.loads((rollout(name) / "metrics.json").read_text())
    assert ours["body_scene"].pop("episode_floor_y") == pytest.approx(
        theirs["body_scene"].pop("episode_floor_y"), abs=1e-5
    )
    assert {key: ours["body_scene"][key] for key in theirs["body_scene"]} == theirs["body_scene"]
    assert all(ours["success"][key] == theirs["success"][key] for key in ("interact_sr", "geo_interact_sr"))


def test_a_rollout_without_contact_queries_stays_estimated_and_says_so(rollout, asset_flags, cli, tmp_path):
    result = cli("import", rollout("flat_ep6_toilet"), "-o", tmp_path, "--contacts", "replayed", *asset_flags)
    assert result.returncode == 0 and "without contact queries" in result.stderr
    assert Recording(tmp_path).header.contact_source == "estimated"


@pytest.mark.parametrize(
    ("array", "index", "body", "field"),
    [
        ("transl", (20, 1), "pelvis", "transl"),
        ("body_pose", (20, 3, 0), "left_knee", "body_pose"),
        ("object_001_rotation", (20, 2), "flat_0006_", "object_rotation"),
    ],
)
def test_one_bit_in_a_saved_pose_is_a_divergence(array, index, body, field, rollout, verify, tmp_path):
    result = verify(altered(rollout("flat_ep4_bed"), tmp_path / "copy", array, index))
    assert (result.verdict, result.difference.frame, result.difference.field) == ("diverged", 20, field)
    assert result.difference.body.startswith(body) and 0 < result.difference.size < 1e-6


def test_the_contact_query_schedule_is_part_of_the_physics(rollout, verify, tmp_path):
    assert verify(altered(rollout("flat_ep8_bed"), tmp_path / "copy", compute_metrics=False)).verdict == "diverged"


def test_contacts_are_never_taken_from_an_inexact_replay(rollout, fixture_assets, tmp_path):
    folder = altered(rollout("flat_ep4_bed"), tmp_path / "copy", "transl", (20, 1))
    with pytest.raises(ClawbackError, match=r"does not replay exactly .* frame 20\. Use --contacts estimated"):
        Import(folder, fixture_assets, contacts="replayed").write(tmp_path / "out")
    assert not (tmp_path / "out" / "rollout.zarr").exists()


def test_a_replay_on_habitat_exports_the_arrays_that_humanclaw_saved(rollout, fixture_assets, verify, tmp_path):
    source = rollout("flat_ep7_potted_plant")
    clawback.replay_rollouts(source, tmp_path / "ours", "habitat", assets=fixture_assets)[0].unwrap()
    assert verify(tmp_path / "ours").verdict == "exact"
    folder = clawback.export_rollouts(tmp_path / "ours", tmp_path / "out")[0].unwrap().path
    for name in ("trajectory_before.npz", "trajectory_after.npz"):
        ours, theirs = np.load(folder / name), np.load(source / name)
        assert set(ours) == set(theirs)
        assert [key for key in theirs if ours[key].tobytes() != theirs[key].tobytes()] == ["meta_json"]


def test_a_run_on_habitat_in_the_generated_home_verifies(cli, tmp_path):
    assert cli("run", "--engine", "habitat", "--max-steps", 3, "-o", tmp_path).returncode == 0
    result = cli("verify", tmp_path)
    assert result.stdout.startswith("exact") and "45 frames replay bit for bit on habitat" in result.stdout
