"""One episode's scores: HumanCLAW's `metrics.json`, plus our keys. None marks what could not be computed."""

import json
import math
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field, JsonValue

from clawback.core.arrays import Vector
from clawback.core.header import AgentInfo, ContactSource
from clawback.core.record import Foreign
from clawback.core.store import EndReason, Status
from clawback.replay.score.rules import Rules, RuleSet

_FINITE = BeforeValidator(lambda value: None if isinstance(value, float) and not math.isfinite(value) else value)
Measured: TypeAlias = Annotated[float | None, _FINITE]
Size: TypeAlias = Annotated[Annotated[float, Field(ge=0, le=1e100)] | None, _FINITE]
Fraction: TypeAlias = Annotated[Annotated[float, Field(ge=0, le=1)] | None, _FINITE]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=1 << 53)]
EventKind: TypeAlias = Literal[
    "initial_penetration",
    "sighting",
    "acknowledgement",
    "collision",
    "disturbance",
    "sit_contact",
    "replacement",
    "fallback",
    "penetration",
]
OutcomeKind: TypeAlias = Literal[
    "success",
    "never_saw_target",
    "stopped_short",
    "did_not_sit",
    "step_limit",
    "model_failure",
    "failed",
    "incomplete",
    "unavailable",
]

NO_CALLS = "unavailable_no_calls"
FLAGS = ("find_sr", "geo_find_sr", "nav_sr_20cm", "geo_nav_sr_20cm", "nav_sr_1m", "interact_sr", "geo_interact_sr")


class Event(Foreign):
    """`frame` is a frame of the recording, and -1 the reset. A decision's events have the frame that the agent saw."""

    kind: EventKind
    frame: int
    step: int
    text: str
    last_frame: int | None = None  # Of an event that lasts.
    link: str | None = None
    other: str | None = None  # An instance's handle, or "stage".
    depth_m: Measured = None
    point: Vector | None = None  # In the world frame.


class Outcome(Foreign):
    kind: OutcomeKind
    text: str


class EpisodeName(Foreign):
    episode_id: str
    scene_id: str
    object_category: str
    rollout_index: Count = 0

    @property
    def name(self) -> str:
        """As a run names the rollout's folder."""
        return f"{self.scene_id}_ep{self.episode_id}_{self.object_category}/rollout_{self.rollout_index:02d}"


class Success(Foreign):
    find_sr: bool | None
    geo_find_sr: bool | None
    max_target_pixel_count: Count | None = None
    find_pixel_threshold: int = 100
    nav_sr_20cm: bool | None
    geo_nav_sr_20cm: bool | None
    nav_sr_1m: bool | None
    final_body_target_aabb_distance_m: Size = None
    active_stop: bool
    is_interact_episode: bool
    interact_sr: bool | None
    geo_interact_sr: bool | None
    n_sit: Count | None = None


class BodyGroups(Foreign):
    hand_arm: Fraction
    torso: Fraction
    leg: Fraction
    head: Fraction


class BodyScene(Foreign):
    physical_metrics_eligible: bool = True
    initial_penetration_depth_m: Measured = None
    initial_penetration_threshold_m: float = 0.01
    initial_penetration_detected: bool | None = None
    initial_penetration_excluded: bool = False
    episode_floor_y: Measured = None
    episode_floor_source: str | None = None
    collision_contact_source: str | None = None
    collision_step_fraction: Fraction
    collision_steps: Count | None = None
    motion_steps: Count | None = None
    fixed_contact_min_height_m: float = 0.0205  # As applied, so raised to clear the stage's margin under `standard`.
    by_body_group_step_fraction: BodyGroups
    affected_dynamic_object_count: Count | None
    direct_dynamic_object_count: Count | None = None
    indirect_dynamic_object_count: Count | None = None
    mapped_affected_dynamic_object_count: Count | None
    affected_object_path_length_sum_m: Size
    affected_object_path_length_mean_m: Size = None


class ActionQuality(Foreign):
    motion_jerk_m_s3: Size


class EpisodeCost(Foreign):
    decision_steps: Count
    vlm_calls: Count | None = None
    token_source: str
    input_tokens: Count | None
    visible_output_tokens: Count | None
    reasoning_tokens: Count | None = None
    input_tokens_per_step: Size = None
    visible_output_tokens_per_step: Size = None


class Interventions(Foreign):
    """Decisions at which a stage failed every attempt, or at which the verifier chose another action."""

    planner_fallbacks: Count
    verifier_fallbacks: Count
    verifier_replacements: Count


class OtherRules(Foreign):
    """What the other rule set would say differently."""

    name: RuleSet
    flipped: tuple[str, ...]  # Success flags.
    collision_steps: Count | None


class EpisodeScore(Foreign):
    """The defaults of our keys describe a file that HumanCLAW wrote."""

    layout: Literal["humanclaw_paper_metrics_v1"] = Field(alias="schema")
    profile: str = ""
    episode: EpisodeName
    success: Success
    body_scene: BodyScene
    action_quality: ActionQuality
    cost: EpisodeCost

    rules: Rules = Rules.model_construct(name="humanclaw")
    engine: str = "habitat"
    contact_source: ContactSource | None = "recorded"
    agent: AgentInfo = AgentInfo.model_construct(kind="imported", name="unknown")
    settings: dict[str, JsonValue] = Field(default_factory=dict)  # What else shaped the run, by dotted name.
    content_digest: str | None = None
    status: Status = "complete"
    end_reason: EndReason | None = None
    outcome: Outcome = Outcome.model_construct(kind="unavailable", text="unavailable")
    interventions: Interventions | None = None
    other_rules: OtherRules | None = None
    custom: dict[str, bool | Measured] = Field(default_factory=dict)
    mtc: dict[str, Measured] = Field(default_factory=dict)
    notes: tuple[str, ...] = ()  # Why some value is unavailable or estimated.
    events: tuple[Event, ...] = ()

    @property
    def agent_label(self) -> str:
        """The agent's name, worded so that no one takes a script for a model."""
        if self.agent.kind == "imported":
            return "HumanCLAW run"
        return "scripted agent (no model)" if self.agent.kind == "scripted" else self.agent.name

    def to_json(self, indent: int | None = None) -> str:
        return to_json(self.model_dump(mode="json", by_alias=True), indent)


def to_json(value: object, indent: int | None = None) -> str:
    """ASCII alone, so that no text from a model or a file can reach a terminal as a control code."""
    return json.dumps(value, indent=indent, allow_nan=False)
