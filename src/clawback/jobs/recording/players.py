"""The agent and the motion generator of a run: checked once, then made anew for each episode in its worker."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from clawback.core.actions import SKILLS
from clawback.core.agent.config import ModelConfig, load_model_config
from clawback.core.agent.prompts import Prompts, load_prompts
from clawback.core.agent.vlm import VlmAgent, open_transport
from clawback.core.decisions import Decision
from clawback.core.errors import ClawbackError, MissingError, UsageError
from clawback.core.header import AgentInfo
from clawback.core.motion.learned import LearnedMotion, load_model
from clawback.core.motion.weights import Weights, find_weights
from clawback.core.privacy import anonymous
from clawback.core.protocols import Agent, MotionGenerator, Observation
from clawback.core.scene.assets import Assets
from clawback.core.scene.body import Body
from clawback.core.scene.episodes import Episode
from clawback.jobs.plugins import Plugin

AgentFactory: TypeAlias = Callable[[Assets, Episode], Agent]
MotionFactory: TypeAlias = Callable[[Body], MotionGenerator]


@dataclass(frozen=True)
class AgentChoice:
    info: AgentInfo
    model: tuple[ModelConfig, Prompts] | None = None
    plugin: Plugin | None = None

    @contextlib.contextmanager
    def open(self, assets: Assets, episode: Episode, max_steps: int) -> Iterator[Agent]:
        if self.model:
            config, prompts = self.model
            with contextlib.closing(open_transport(config)) as transport:
                yield VlmAgent(transport, prompts, episode.target, max_steps, config.retry_wait_s)
        elif self.plugin:
            agent = self.plugin.make(assets, episode, methods=["decide"])
            try:
                yield _CheckedAgent(agent.decide, self.info.name)  # type: ignore[attr-defined]
            finally:
                getattr(agent, "close", lambda: None)()
        else:
            from clawback.core.agent.scripted import ScriptedAgent

            yield ScriptedAgent(assets, episode)


def choose_agent(
    model_config: str | Path | None, prompts: str | Path | None, agent: str | AgentFactory | None
) -> AgentChoice:
    """A model, the user's own agent, or else the scripted one."""
    if model_config and agent:
        raise UsageError("--model-config and --agent each choose the agent. Give one of them.")
    if prompts and not model_config:
        raise UsageError("--prompts is for a model. Give --model-config too.")
    if model_config:
        config, templates = load_model_config(Path(model_config)), load_prompts(Path(prompts) if prompts else None)
        open_transport(config).close()
        name, settings = anonymous(str(config.model)), config.answer_settings()  # A local model's name is its path.
        info = AgentInfo(kind="model", name=name, settings=settings, prompts_sha256=templates.sha256)
        return AgentChoice(info, model=(config, templates))
    if agent and agent != "scripted":
        plugin = Plugin.find(agent, "--agent")
        return AgentChoice(AgentInfo(kind="custom", name=plugin.name), plugin=plugin)
    return AgentChoice(AgentInfo(kind="scripted", name="scripted"))


@dataclass(frozen=True)
class _CheckedAgent:
    ask: Callable[[Observation], object]
    name: str

    def decide(self, observation: Observation) -> Decision:
        if not isinstance(decision := self.ask(observation), Decision):
            raise ClawbackError(
                f"At step {observation.step} the agent {self.name} returned {type(decision).__name__}. "
                "Return a Decision, such as Decision(action=parse_action('Walk<forward><slow>'))."
            )
        return decision


@dataclass(frozen=True)
class MotionChoice:
    name: str
    weights: Weights | None = None
    device: str = "auto"
    plugin: Plugin | None = None

    @property
    def sha256(self) -> str | None:
        return self.weights.sha256 if self.weights else None

    def open(self, body: Body) -> MotionGenerator:
        if self.weights:
            return LearnedMotion(load_model(self.weights, self.device))
        if self.plugin:
            return self.plugin.make(body, methods=["reset", "generate"])  # type: ignore[return-value]
        from clawback.core.motion.procedural import ProceduralMotion

        return ProceduralMotion(body)

    def load_every_skill(self) -> None:
        for skill in SKILLS if self.weights else ():
            load_model(self.weights, self.device).network(skill)  # type: ignore[arg-type]


def choose_motion(
    motion: str | MotionFactory, weights_root: str | Path | None, humanclaw: Path | None, device: str
) -> MotionChoice:
    if motion == "procedural":
        return MotionChoice("procedural")
    if motion != "learned":
        plugin = Plugin.find(motion, "--motion", others=("procedural", "learned"))
        return MotionChoice(plugin.name, plugin=plugin)
    if not weights_root:
        raise MissingError("The learned motion model needs its weights. Give --weights-root, or --motion procedural.")
    weights = find_weights(Path(weights_root), Path(humanclaw) if humanclaw else None)
    weights.check()
    return MotionChoice("learned", weights, device)
