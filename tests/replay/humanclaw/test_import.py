import hashlib
import io
import json
import shutil

import numpy as np
import pytest

from clawback.core.errors import ClawbackError
from clawback.core.scene.assets import AssetOptions
from clawback.core.store import Recording
from clawback.jobs.inputs.conversion import Import
from clawback.jobs.verify import verify_rollouts

NAMES = [
    *("flat_ep0_couch", "flat_ep1_tv", "flat_ep2_potted_plant", "flat_ep3_toilet", "flat_ep4_bed", "flat_ep5_chair"),
    *("flat_ep6_toilet", "flat_ep7_potted_plant", "flat_ep8_bed", "house_ep0_tv"),
]


@pytest.fixture
def folder(humanclaw, tmp_path):
    """A rollout that can be changed."""
    copy = shutil.copytree(
        humanclaw / "rollouts/flat_ep4_bed/rollout_00", tmp_path / "in", copy_function=shutil.copyfile
    )
    copy.chmod(0o755)
    return copy


def edit_arrays(folder, name, edit):
    """As if HumanCLAW had written the edited arrays: the manifest pins them."""
    arrays = dict(np.load(folder / name))
    edit(arrays)
    np.savez(folder / name, **arrays)
    manifest = json.loads((folder / "replay_manifest.json").read_text())
    manifest["files"][name]["sha256"] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    (folder / "replay_manifest.json").write_text(json.dumps(manifest))


def bare_import(folder):
    return Recording(Import(folder, AssetOptions()).write(folder.parent / "out"))


@pytest.mark.parametrize("name", NAMES)
def test_commands_come_through_bit_for_bit_and_the_pelvis_is_habitats(name, humanclaw, imported):
    recording, source = imported(name), humanclaw / "rollouts" / name / "rollout_00"
    assert recording.status == "complete"
    assert recording.commands().tobytes() == np.load(source / "trajectory_before.npz")["xb_world_75"].tobytes()
    assert len(recording.decisions) == len(list(source.glob("step*_percept_mid_low.json")))
    truth = np.load(humanclaw / "truth" / name / "truth.npz")
    if len(truth["link_positions"]):
        np.testing.assert_allclose(recording.poses().root_position, truth["link_positions"][:, 0], atol=1e-4)
    for file in ("trajectory_before.npz", "trajectory_after.npz"):
        original, kept = np.load(source / file), np.load(io.BytesIO(recording.source_file(file)))
        assert set(original) - set(kept) == {"meta_json"}
        assert all(original[key].tobytes() == kept[key].tobytes() for key in kept)
    assert b"/data/" not in recording.source_file("replay_manifest.json")


def test_decisions_keep_replacements_failures_and_text(imported):
    replaced, (_, failed, chinese, *_) = imported("flat_ep1_tv").decisions[21], imported("flat_ep4_bed").decisions
    assert (replaced.review.verdict, replaced.action.skill) == ("replace", "side_walk")
    assert failed.plan is None and "Could not parse" in failed.planner_error
    assert chinese.plan.visible_state.startswith("左侧是墙 {\\b1} <script>")
    assert (imported("flat_ep2_potted_plant").end_reason, imported("flat_ep3_toilet").end_reason) == (
        "step_limit",
        "stop",
    )


def test_without_assets_the_poses_are_the_same_and_the_rest_is_unavailable(folder, imported):
    recording = bare_import(folder)
    assert recording.poses().root_position.tobytes() == imported("flat_ep4_bed").poses().root_position.tobytes()
    assert recording.contacts is recording.target_pixels is recording.header.world.goals is None
    assert "--scene-dataset-config" in recording.header.notes[0]


def test_importing_again_changes_nothing_unless_there_is_more_to_know(folder, fixture_assets):
    assert bare_import(folder).content_digest == bare_import(folder).content_digest
    assert not (folder.parent / "out" / "earlier").exists()
    assert Recording(Import(folder, fixture_assets).write(folder.parent / "out")).contacts is not None
    assert Recording(folder.parent / "out" / "earlier" / "attempt_00").contacts is None


@pytest.mark.parametrize("last_step", ["absent", "not carried out"])
def test_a_crashed_rollout_is_incomplete(folder, last_step):
    for name in ("metrics.json", "step005_verifier.json", "step005_percept_mid_low.json"):
        (folder / name).unlink()
    if last_step == "not carried out":
        shutil.copy(folder / "step000_percept_mid_low.json", folder / "step005_percept_mid_low.json")
    recording = bare_import(folder)
    assert (recording.status, len(recording.decisions), recording.frame_count) == ("incomplete", 5, 75)


def test_a_stop_is_recognised_without_metrics_unless_the_verifier_replaced_it(folder):
    (folder / "metrics.json").unlink()
    assert bare_import(folder).end_reason == "stop"
    answer = {"verdict": "replace", "final_action_id": 0, "final_action_name": "Walk<forward><slow>"}
    (folder / "step005_verifier.json").write_text(json.dumps({"prompt": "", "response": answer}))
    assert bare_import(folder).status == "incomplete"


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("trajectory_before.npz", lambda a: a["xb_world_75"].__setitem__((3, 7), np.nan), r"NaN.*\[3, 7\]"),
        ("trajectory_before.npz", lambda a: a.update(xb_world_75=a["xb_world_75"][:, :72]), r"shape \(75, 72\)"),
        ("trajectory_before.npz", lambda a: a.update(step_lengths=a["step_lengths"] + 1), "do not cover"),
        ("trajectory_before.npz", lambda a: a.update(fps=np.array([{}], object)), "Cannot read"),
        ("trajectory_after.npz", lambda a: a.update(transl=a["transl"][:-1]), r"transl has the shape \(74, 3\)"),
        ("trajectory_after.npz", lambda a: a.update(transl=a["transl"][:0]), r"transl has the shape \(0, 3\)"),
        ("trajectory_after.npz", lambda a: a.pop("body_pose"), "body_pose is missing"),
    ],
)
def test_bad_arrays_are_named_and_nothing_is_written(folder, name, edit, message):
    edit_arrays(folder, name, edit)
    with pytest.raises(ClawbackError, match=message) as error:
        bare_import(folder)
    assert name in str(error.value) and not (folder.parent / "out").exists()


def test_an_absent_object_stays_absent_and_touches_nothing(folder, fixture_assets):
    edit_arrays(folder, "trajectory_after.npz", lambda arrays: arrays["object_000_position"].fill(np.nan))
    recording = Recording(Import(folder, fixture_assets).write(folder.parent / "out"))
    assert np.isnan(recording.poses().object_position).any(axis=(0, 2)).sum() == 1
    assert np.isfinite(recording.contacts.point).all()


def test_a_changed_file_or_the_wrong_body_is_refused(folder, humanclaw, cli):
    wrong = cli("import", folder, "-o", folder.parent / "out", "--agent-asset", humanclaw / "body-fingers")
    assert wrong.returncode and "agent_urdf" in wrong.stderr
    with (folder / "trajectory_after.npz").open("ab") as file:
        file.write(b"\0")
    changed = cli("import", folder, "-o", folder.parent / "out")
    assert changed.returncode == 1 and "trajectory_after.npz does not have the SHA-256" in changed.stderr


def test_an_import_never_goes_into_the_folder_it_reads(folder, cli):
    before = sorted(folder.iterdir())
    assert cli("import", folder, "-o", folder).returncode == 2
    assert sorted(folder.iterdir()) == before


def test_a_later_rollout_of_one_process_is_unverifiable_and_its_contacts_are_estimated(folder, fixture_assets):
    assert "earlier rollout" not in " ".join(bare_import(folder).header.notes)
    edit_arrays(folder, "trajectory_before.npz", lambda arrays: arrays["initial_human_joint_velocities"].fill(0.3))
    result = verify_rollouts(folder, assets=fixture_assets)[0].unwrap()
    assert result.verdict == "unverifiable" and "earlier rollout of the same HumanCLAW process" in result.reason
    header = Recording(Import(folder, fixture_assets, contacts="replayed").write(folder.parent / "out")).header
    assert header.contact_source == "estimated" and "earlier rollout" in header.notes[0]
