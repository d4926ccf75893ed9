# The public API. `lazy_loader` reads this file, and imports each name when it is first used.

from .batch import BatchOptions, Outcome, Shard
from .core.actions import Action, parse_action
from .core.decisions import Decision, Plan
from .core.errors import ClawbackError
from .core.protocols import Agent, MotionGenerator, Observation
from .core.scene.assets import AssetOptions, Assets
from .core.scene.body import Body
from .core.scene.episodes import Episode
from .core.store import Recording
from .jobs.assets import check_assets
from .jobs.branch import branch
from .jobs.cache import cache_usage
from .jobs.compare import compare
from .jobs.compose import compose_videos
from .jobs.config import config, write_prompts
from .jobs.demo import demo
from .jobs.doctor import doctor
from .jobs.export import export_rollouts
from .jobs.importing import import_rollouts
from .jobs.info import info
from .jobs.metrics import Scoring, metrics, sweep
from .jobs.mtc import mtc_reference, mtc_score, recording_mtc
from .jobs.pack import pack
from .jobs.prepare_hssd import prepare_hssd
from .jobs.render import RenderOptions, render_videos
from .jobs.replay import replay_rollouts
from .jobs.report import report
from .jobs.run import run
from .jobs.verify import verify_rollouts
from .render.video import Encoding
from .replay.mtc.motion import ClipOptions
from .replay.mtc.result import MtcScore
from .replay.score import Rules, collisions, score_recording

__all__ = [
    "Action",
    "Agent",
    "AssetOptions",
    "Assets",
    "BatchOptions",
    "Body",
    "ClawbackError",
    "ClipOptions",
    "Decision",
    "Encoding",
    "Episode",
    "MotionGenerator",
    "MtcScore",
    "Observation",
    "Outcome",
    "Plan",
    "Recording",
    "RenderOptions",
    "Rules",
    "Scoring",
    "Shard",
    "branch",
    "cache_usage",
    "check_assets",
    "collisions",
    "compare",
    "compose_videos",
    "config",
    "demo",
    "doctor",
    "export_rollouts",
    "import_rollouts",
    "info",
    "metrics",
    "mtc_reference",
    "mtc_score",
    "pack",
    "parse_action",
    "prepare_hssd",
    "recording_mtc",
    "render_videos",
    "replay_rollouts",
    "report",
    "run",
    "score_recording",
    "sweep",
    "verify_rollouts",
    "write_prompts",
]
