import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from model_servers import ACCEPT, Http, failure, follow_route, plan, queue_worker, serve

from clawback.batch import BatchOptions, NotRunError
from clawback.core import actions
from clawback.core.agent.prompts import load_prompts
from clawback.core.decisions import Decision
from clawback.core.errors import ClawbackError, MissingError, PermanentError, UsageError
from clawback.core.motion.procedural import ProceduralMotion
from clawback.core.scene.assets import AssetOptions
from clawback.core.scene.generated import write_body, write_home
from clawback.core.scene.plan import read_plan
from clawback.core.store import Recording
from clawback.jobs.branch import branch
from clawback.jobs.config import config, write_prompts
from clawback.jobs.run import run
from clawback.jobs.verify import verify_rollouts

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(scope="module")
def quick(once):
    """Options for a run in the generated home, with small pictures."""

    def build(folder):
        write_home(folder / "home")
        write_body(folder / "body")
        (folder / "small.json").write_text(json.dumps({"name": "small", "ego_size": [32, 32], "exo_size": [32, 32]}))

    folder = once("run-assets", build)
    assets = AssetOptions(folder / "home", folder / "body", folder / "home" / "episodes")
    return {"assets": assets, "profile": folder / "small.json"}


@pytest.fixture
def server(tmp_path):
    pytest.importorskip("openai", reason="the models extra is not installed")
    with serve() as server:
        server.config = server.write_config(tmp_path / "model.json")
        yield server


@pytest.fixture(scope="module")
def unbroken(once, quick):
    """The stand-in model's route, recorded in one go: five decisions and eight calls."""
    pytest.importorskip("openai", reason="the models extra is not installed")

    def build(folder):
        with serve() as server:
            one(run(folder, model_config=server.write_config(folder / "model.json"), **quick))

    return Recording(once("run-unbroken", build) / "home_ep0_couch" / "rollout_00")


def one(outcomes):
    (outcome,) = outcomes
    return outcome.unwrap()


def verdict(folder):
    return one(verify_rollouts(folder)).verdict


def flags(quick):
    assets = quick["assets"]
    return [
        *("--scene-dataset-config", assets.scene_dataset_config, "--agent-asset", assets.agent_asset),
        *("--episodes-dir", assets.episodes_dir, "--profile", quick["profile"]),
    ]


class Walker:
    def decide(self, observation):
        return Decision(action=actions.walk())


def test_with_no_options_the_scripted_agent_acts_in_a_home_that_moves_with_the_output(tmp_path, cli):
    result = cli("run", "--output", tmp_path / "out", "--max-steps", 2)
    assert (result.returncode, "scripted" in result.stdout) == (0, True), result.stderr
    folder = (tmp_path / "out").rename(tmp_path / "moved") / "home_ep0_couch" / "rollout_00"
    recording = Recording(folder)
    assert (recording.header.agent.kind, recording.end_reason, recording.frame_count) == ("scripted", "step_limit", 30)
    assert recording.image(0).shape == (448, 448, 3)
    assert verdict(folder) == "exact"


def test_a_models_episode_keeps_its_evidence(unbroken):
    assert [decision.action.id for decision in unbroken.decisions] == [2, 0, 6, 0, 1]
    assert (unbroken.status, unbroken.end_reason, len(unbroken.attempts)) == ("complete", "stop", 8)
    agent = unbroken.header.agent
    assert (agent.kind, agent.name, agent.prompts_sha256) == ("model", "toy", load_prompts().sha256)
    assert unbroken.header.episode.instruction in unbroken.prompts()[0]
    assert verdict(unbroken.folder) == "exact"


def test_the_queue_video_and_metrics_leave_the_trajectory_as_it_is(tmp_path, quick, unbroken):
    model = {"backend": "filesystem_queue", "model": "toy", "queue_dir": "queue", "poll_interval_s": 0.01}
    (tmp_path / "model.json").write_text(json.dumps(model))
    with queue_worker(tmp_path / "queue"):
        made = one(run(tmp_path / "out", model_config=tmp_path / "model.json", video=True, metrics=True, **quick))
    assert made.trajectory_digest == unbroken.trajectory_digest
    assert {"ego.mp4", "exo.mp4", "metrics.json"} <= {path.name for path in made.folder.iterdir()}
    assert json.loads((tmp_path / "out" / "metrics_summary.json").read_text())["counts"]["episodes"] == 1


def test_fallbacks_are_counted_and_a_users_prompts_are_used(tmp_path, quick, server):
    write_prompts(tmp_path / "prompts")
    (tmp_path / "prompts" / "planner.txt").write_text("Mine, at step $step.")
    server.script += ["{}"] * 5 + [plan(0, "Walk<forward><fast>")] + [""] * 5
    made = one(run(tmp_path / "out", model_config=server.config, prompts=tmp_path / "prompts", max_steps=2, **quick))
    assert (made.planner_fallbacks, made.verifier_fallbacks, made.model_calls, made.frames) == (1, 1, 11, 30)
    assert server.received[0].prompt == "Mine, at step 0."
    assert made.agent.prompts_sha256 != load_prompts().sha256


def test_a_rejected_key_stops_the_batch_and_is_kept_nowhere(tmp_path, quick, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server.answer = lambda _: failure(401, f"Incorrect API key provided: {KEY}")
    model = server.write_config(tmp_path / "model.json", api_key_env="MY_KEY")
    first, *rest = run(tmp_path / "out", "fullval", model_config=model, batch=BatchOptions(workers=1), **quick)
    assert isinstance(first.error, PermanentError)
    assert rest and all(isinstance(outcome.error, NotRunError) for outcome in rest)
    assert len(server.received) == 1
    assert len(read_plan(tmp_path / "out").rollouts) == 1 + len(rest)
    recording = Recording(tmp_path / "out" / first.name)
    assert (recording.status, recording.end_reason, recording.frame_count) == ("failed", "model_error", 0)
    assert KEY not in f"{first.error} {recording.header} {recording.attempts} {recording.error}"


def test_a_killed_run_resumes_inside_a_step_and_repeats_no_answered_call(tmp_path, quick, server, unbroken):
    asked = threading.Event()

    def hang_at_the_second_review(prompt):
        if len(server.received) < 6:
            return follow_route(prompt)
        asked.set()
        return Http(delay_s=5)

    server.answer = hang_at_the_second_review
    command = [sys.executable, "-m", "clawback", "run", "-o", tmp_path, "--model-config", server.config, *flags(quick)]
    with subprocess.Popen(command) as process:
        assert asked.wait(300)
        process.send_signal(signal.SIGKILL)
    assert Recording(tmp_path / "home_ep0_couch" / "rollout_00").status == "recording"
    server.answer = follow_route
    made = one(run(tmp_path, model_config=server.config, resume=True, **quick))
    assert (made.work, made.trajectory_digest) == ("resumed", unbroken.trajectory_digest)
    prompts = [request.prompt for request in server.received]
    assert prompts[:5] + prompts[6:] == list(unbroken.prompts())

    assert one(run(tmp_path, model_config=server.config, resume=True, **quick)).work == "kept"
    assert len(server.received) == 9


def test_resume_says_what_differs_and_a_new_attempt_keeps_the_old(tmp_path, quick, server, unbroken):
    folder = shutil.copytree(unbroken.folder, tmp_path / "out" / "home_ep0_couch" / "rollout_00")
    other = server.write_config(tmp_path / "other.json", model="large", temperature=0.7)
    with pytest.raises(UsageError) as raised:
        run(tmp_path / "out", model_config=other, max_steps=7, resume=True, **quick)
    for words in ("name was toy and is now large", "temperature was 0.0 and is now 0.7", "max_steps was 100"):
        assert words in str(raised.value)
    body = shutil.copytree(quick["assets"].agent_asset, tmp_path / "body")
    (urdf := next(body.glob("*.urdf"))).write_text(urdf.read_text() + "\n")
    changed = AssetOptions(quick["assets"].scene_dataset_config, urdf, quick["assets"].episodes_dir)
    with pytest.raises(UsageError, match=r"body\.agent_urdf was"):
        one(run(tmp_path / "out", model_config=server.config, resume=True, **quick | {"assets": changed}))
    assert not server.received

    one(run(tmp_path / "out", agent=Walker, max_steps=1, **quick))
    assert Recording(folder / "earlier" / "attempt_00").content_digest == unbroken.content_digest


def test_an_agent_that_raises_fails_the_episode_with_its_evidence(tmp_path, quick, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)

    class Faulty(Walker):
        def decide(self, observation):
            return super().decide(observation) if observation.step < 1 else {}[KEY]

    (outcome,) = run(tmp_path, agent=Faulty, **quick)
    assert "KeyError" in outcome.log.read_text() and KEY not in f"{outcome.error} {outcome.log.read_text()}"
    recording = Recording(tmp_path / outcome.name)
    assert (recording.status, recording.end_reason, recording.frame_count) == ("failed", "error", 15)
    assert recording.error == "KeyError: '[redacted]'"


@pytest.mark.parametrize("workers", [(), ("--timeout", 60)])
def test_no_part_of_a_key_in_an_agents_error_reaches_the_terminal(tmp_path, cli, workers):
    source = "import os\ndef agent():\n    raise ValueError('x' * 285 + os.environ['MY_KEY'])"
    (tmp_path / "leaky.py").write_text(source)
    result = cli("run", "--agent", "leaky.py:agent", "-o", "out", *workers, cwd=tmp_path, env={"MY_KEY": KEY})
    log = Path(result.stderr.rpartition("Log: ")[2].strip()).read_text()
    assert result.returncode == 1 and "x[redacted]" in result.stderr and KEY[:8] not in result.stderr + log


def test_physics_that_blows_up_fails_the_episode_and_resume_carries_out_the_saved_decision(tmp_path, quick):
    class Jumpy(ProceduralMotion):
        leap_m = 1e30

        def generate(self, action, step):
            commands = super().generate(action, step)
            commands[7:, 0] += self.leap_m * (step == 1)
            return commands

    options = {"agent": Walker, "motion": Jumpy, "max_steps": 2, **quick}
    (outcome,) = run(tmp_path / "a", **options)
    recording = Recording(tmp_path / "a" / outcome.name)
    assert (recording.end_reason, len(recording.decisions), recording.frame_count) == ("physics_error", 2, 15)
    Jumpy.leap_m = 0
    resumed = one(run(tmp_path / "a", resume=True, **options))
    assert resumed.trajectory_digest == one(run(tmp_path / "b", **options)).trajectory_digest


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"agent": Walker()}, "takes the class"),
        ({"agent": "nowhere.py:Agent"}, "Cannot load"),
        ({"agent": "json:Walker"}, "defines no class"),
        ({"agent": lambda: object()}, "no decide method"),
        ({"agent": type("Lazy", (), {"decide": lambda self, _: "Stop"})}, "Return a Decision"),
        ({"agent": lambda assets: Walker()}, r"take \(Assets, Episode\)"),
        ({"motion": "learnt"}, "procedural, learned"),
        ({"motion": "learned"}, "--weights-root"),
        ({"prompts": "."}, "--model-config"),
        ({"max_steps": -1}, "--max-steps"),
        ({"profile": "paper_fulval_v1"}, "Did you mean 'paper_fullval_v1'"),
    ],
)
def test_a_mistake_gets_a_way_out(tmp_path, quick, options, words):
    with pytest.raises(ClawbackError, match=words):
        one(run(tmp_path, **quick | options))


def test_learned_motion_is_seeded_by_rollout_and_resumes_exactly(tmp_path, quick, fixtures):
    pytest.importorskip("torch", reason="the motion extra (PyTorch) is not installed")

    class Once(Walker):
        fails = True

        def decide(self, observation):
            if observation.step == 1 and Once.fails:
                raise ClawbackError("Not now.")
            return super().decide(observation)

    options = {"agent": Once, "max_steps": 2, "weights_root": fixtures / "motion-model" / "weights", **quick}
    assert not run(tmp_path / "a", **options)[0].ok
    Once.fails = False
    resumed = one(run(tmp_path / "a", resume=True, **options))
    first, second = (
        one(run(tmp_path / "b", n_rollouts=2, batch=BatchOptions(shard=(part, 2)), **options)) for part in range(2)
    )
    assert resumed.trajectory_digest == first.trajectory_digest != second.trajectory_digest
    assert (first.settings.motion, len(first.settings.motion_sha256)) == ("learned", 64)
    assert len(read_plan(tmp_path / "b").rollouts) == 2
    assert verdict(resumed.folder) == "exact"


def test_a_dry_run_calls_no_model_writes_nothing_and_finds_a_missing_mesh(tmp_path, quick, server):
    assert (
        one(run(tmp_path / "out", model_config=server.config, dry_run=True, profile=quick["profile"])).work == "checked"
    )
    home = shutil.copytree(quick["assets"].scene_dataset_config, tmp_path / "home")
    (mesh := next(home.glob("objects/*.glb"))).unlink()
    assets = AssetOptions(home, None, home / "episodes")
    with pytest.raises(MissingError, match=mesh.name):
        one(run(tmp_path / "out", model_config=server.config, dry_run=True, assets=assets))
    assert (server.received, (tmp_path / "out").exists()) == ([], False)


def test_a_humanclaw_rollout_in_the_output_is_left_alone(tmp_path, quick):
    (folder := tmp_path / "home_ep0_couch" / "rollout_00").mkdir(parents=True)
    (folder / "replay_manifest.json").write_text("{}")
    with pytest.raises(UsageError, match="HumanCLAW rollout"):
        run(tmp_path, resume=True, **quick)


@pytest.fixture
def checkout(tmp_path, humanclaw, fixtures):
    resources = tmp_path / "checkout" / "resources"
    for place, target in {
        "agent/neutral_beta0_handmerged": humanclaw / "body",
        "agent/neutral_beta0_finger_separated": humanclaw / "body-fingers",
        "weights/paper_fullval_v1.json": fixtures / "motion-model" / "manifest.json",
        "seeds/natural_beta0_fk_seed.pt": fixtures / "motion-model" / "seed.pt",
        "../data/humanclaw-hssd-val41": humanclaw / "homes",
    }.items():
        (resources / place).parent.mkdir(parents=True, exist_ok=True)
        (resources / place).symlink_to(target)
    shutil.copytree(humanclaw / "episodes", resources / "benchmark" / "episodes", copy_function=shutil.copyfile)
    return resources.parent


def test_the_papers_profile_names_all_that_it_lacks(tmp_path):
    with pytest.raises(MissingError) as raised:
        run(tmp_path / "out", profile="paper_fullval_v1", engine="mujoco")
    assert "--agent-asset default" in str(raised.value) and "--motion procedural" in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_humanclaws_rollout_command_with_named_substitutes(tmp_path, checkout, server, cli):
    line = ["rollout", "--model-config", server.config, "--scene-id", "flat", "--episode-id", 1]
    line += ["--object-category", "tv", "--output-root", tmp_path / "out", "--device", "cuda", "--max-steps", 1]
    env = {"CLAWBACK_HUMANCLAW": str(checkout)}
    assert (cli(*line, env=env).returncode, server.received) == (3, [])
    result = cli(*line, "--engine", "mujoco", "--motion", "procedural", "--agent-asset", "finger-separated", env=env)
    assert result.returncode == 0, result.stderr
    (note,) = Recording(tmp_path / "out" / "flat_ep1_tv" / "rollout_00").header.notes
    assert all(
        words in note and words in result.stderr for words in ("mujoco", "another body", "procedural", "prompts")
    )


def test_assets_and_config_commands(tmp_path, checkout, fixtures, cli):
    weights = shutil.copytree(fixtures / "motion-model" / "weights", tmp_path / "w", copy_function=shutil.copyfile)
    (weights / "skills" / "sit.pt").write_bytes(b"cut short")
    shutil.rmtree(checkout / "data")
    result = cli("assets", "--humanclaw", checkout, "--weights-root", weights, "--json")
    states = [check["state"] for check in json.loads(result.stdout)]
    assert (result.returncode, states) == (1, ["ok", "readable", "readable", "not given", "wrong"])

    (saved := tmp_path / "profile.json").write_text(cli("config", "paper_fullval_v1").stdout)
    paper = config(saved)
    assert (paper.engine, paper.motion, paper.max_steps, paper.metrics.name) == ("habitat", "learned", 100, "humanclaw")
    saved.write_text(saved.read_text().replace('"max_steps": 100', '"max_steps": 5'))
    with pytest.raises(UsageError, match="another name"):
        config(saved)


def test_a_branch_shares_its_parents_past_and_verifies(tmp_path, unbroken, server, cli):
    server.script += [plan(1, "Stop/Stand"), ACCEPT]
    line = ["--at", 2, "--action", "turn right 60", "--model-config", server.config, "--output", tmp_path / "out"]
    result = cli("branch", unbroken.folder, *line)
    assert result.returncode == 0, result.stderr
    child = Recording(tmp_path / "out" / "home_ep0_couch" / "rollout_00")
    assert dict(child.header.parent) == {"relation": "branch", "content_digest": unbroken.content_digest, "step": 2}
    assert (child.decisions[:2], child.attempts[:3]) == (unbroken.decisions[:2], unbroken.attempts[:3])
    assert [decision.action for decision in child.decisions[2:]] == [actions.turn(-60), actions.STOP]
    assert np.array_equal(child.poses(0, 30).root_position, unbroken.poses(0, 30).root_position)
    assert np.array_equal(child.image(1), unbroken.image(1))
    assert '"executed": "Turn<right><60>"' in server.received[0].prompt
    assert verdict(child.folder) == "exact"


def test_a_branch_with_the_same_model_resumes_and_ends_as_its_parent_did(tmp_path, unbroken, server):
    server.script += [plan(0, "Walk<forward><slow>"), failure(401)]
    assert not branch(unbroken.folder, 3, tmp_path, model_config=server.config).ok
    with pytest.raises(UsageError, match="another --action"):
        branch(unbroken.folder, 3, tmp_path, action="Stop", model_config=server.config, resume=True).unwrap()
    made = branch(unbroken.folder, 3, tmp_path, model_config=server.config, resume=True).unwrap()
    assert (made.work, made.trajectory_digest, len(server.received)) == ("resumed", unbroken.trajectory_digest, 5)


def test_the_scripted_agent_picks_up_its_route_from_the_history(tmp_path, quick):
    parent = one(run(tmp_path / "a", max_steps=7, **quick))
    assert branch(parent.folder, 4, tmp_path / "b").unwrap().trajectory_digest == parent.trajectory_digest


def test_a_branch_is_refused_where_it_makes_no_sense(tmp_path, unbroken):
    for at, output, words in [(5, tmp_path, "steps 0 to 4"), (1, unbroken.folder.parents[1], "its parent")]:
        with pytest.raises(UsageError, match=words):
            branch(unbroken.folder, at, output)
    with pytest.raises(UsageError, match="not an action"):
        branch(unbroken.folder, 1, tmp_path, action="Jump")


def test_a_replay_of_a_humanclaw_rollout_branches_in_the_direction_it_faced(tmp_path, imported, replayed):
    with pytest.raises(UsageError, match="clawback replay"):
        branch(imported("flat_ep0_couch").path, 3, tmp_path)
    parent = replayed("flat_ep0_couch")
    child = Recording(branch(parent.path, 3, tmp_path, agent=Walker, max_steps=4).unwrap().folder)
    before, after = np.diff(child.poses().root_position[[29, 44, 59]], axis=0)[:, ::2]
    assert before @ after / np.linalg.norm(before) / np.linalg.norm(after) > 0.98
    assert verdict(child.folder) == "exact"
