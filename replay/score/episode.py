"""Scoring one recording."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import JsonValue

from clawback.core.decisions import Cost
from clawback.core.header import AssetPins, Header
from clawback.core.scene.body import URDF_PIN
from clawback.core.settings import Settings
from clawback.core.state import RESET_FRAME, Contacts
from clawback.core.store import Recording
from clawback.replay.score.contacts import GROUP_LINKS, collisions
from clawback.replay.score.events import find_events
from clawback.replay.score.evidence import Evidence
from clawback.replay.score.outcome import with_outcome
from clawback.replay.score.result import (
    FLAGS,
    NO_CALLS,
    ActionQuality,
    BodyGroups,
    BodyScene,
    EpisodeCost,
    EpisodeName,
    EpisodeScore,
    Interventions,
    OtherRules,
    Success,
)
from clawback.replay.score.rules import Rules, as_rules


def score_recording(recording: Recording, rules: Rules | str | None = None) -> EpisodeScore:
    """Every metric, from the recording alone. An unfinished one is scored as far as it goes, and keeps its status."""
    return score_evidence(Evidence(recording), as_rules(rules))


def score_evidence(evidence: Evidence, rules: Rules) -> EpisodeScore:
    """As `score_recording`. Scores under several rules can share one `Evidence`."""
    recording, header = evidence.recording, evidence.recording.header
    hits, success = collisions(recording, rules), _success(evidence, rules)
    score = EpisodeScore(
        schema="humanclaw_paper_metrics_v1",
        profile=header.settings.profile,
        episode=EpisodeName(**dict(header.episode), rollout_index=header.rollout_index),
        success=success,
        body_scene=_body_scene(evidence, rules, hits),
        action_quality=ActionQuality(motion_jerk_m_s3=evidence.jerk(rules)),
        cost=_cost(recording),
        rules=rules,
        engine=header.settings.engine,
        contact_source=header.contact_source,
        agent=header.agent,
        settings=describe_settings(
            header.settings, header.assets, header.parent.relation if header.parent else header.origin
        ),
        content_digest=recording.content_digest,
        status=recording.status,
        end_reason=recording.end_reason,
        interventions=_interventions(recording),
        other_rules=_other_rules(evidence, rules.other, success),
        notes=header.notes,
        events=find_events(evidence, rules, hits),
    )
    return with_outcome(score)


def _success(evidence: Evidence, rules: Rules) -> Success:
    """A flag without its evidence is None even where it could only be False: failures alone would bias a rate."""
    recording, stopped = evidence.recording, evidence.stopped
    pixels, distance_m = recording.target_pixels, evidence.distance_m(rules)
    near = None if distance_m is None else distance_m <= rules.nav_distance_m
    interact, geo_interact = _interaction(evidence)
    return Success(
        find_sr=_found(evidence, rules),
        geo_find_sr=None if pixels is None else bool(evidence.sightings(rules)),
        max_target_pixel_count=None if pixels is None else int(pixels.max(initial=0)),
        find_pixel_threshold=rules.find_pixel_threshold,
        nav_sr_20cm=None if near is None else near and stopped,
        geo_nav_sr_20cm=near,
        nav_sr_1m=None if distance_m is None else distance_m < rules.nav_relaxed_distance_m and stopped,
        final_body_target_aabb_distance_m=distance_m,
        active_stop=stopped,
        is_interact_episode=recording.header.episode.is_interact,
        interact_sr=interact,
        geo_interact_sr=geo_interact,
        n_sit=len(evidence.sit_end_frames),
    )


def _found(evidence: Evidence, rules: Rules) -> bool | None:
    """An import may have lost the step file that would have settled it."""
    if (sightings := evidence.sightings(rules)) is None:
        return None
    if evidence.first_find(rules) is not None:
        return True
    seen = (evidence.recording.decisions[step] for step in sightings)
    lost = any(decision.plan is None and decision.planner_error is None for decision in seen)
    return None if lost and evidence.recording.header.agent.kind == "imported" else False


def _interaction(evidence: Evidence) -> tuple[bool | None, bool | None]:
    if not evidence.recording.header.episode.is_interact:
        return False, False
    if evidence.seat_contacts is None:
        return None, None
    seated, sits = set(evidence.seat_contacts.frame.tolist()), evidence.sit_end_frames
    ends_seated = evidence.recording.frame_count - 1 in seated
    return bool(sits) and evidence.stopped and ends_seated, not seated.isdisjoint(sits)


def _body_scene(evidence: Evidence, rules: Rules, hits: Contacts | None) -> BodyScene:
    recording, affected = evidence.recording, evidence.disturbances
    contacts, floor = recording.contacts, recording.header.world.floor
    depth_m = None if contacts is None else float(contacts.depth[contacts.frame == RESET_FRAME].max(initial=0.0))
    lengths = [found.path_length_m for found in affected or () if found.path_length_m is not None]
    direct = sum(found.direct for found in affected or ())

    def share(group: str | None) -> float | None:
        steps = _collision_steps(recording, hits, group)
        return None if steps is None else steps / max(evidence.motion_steps, 1)

    return BodyScene(
        initial_penetration_depth_m=depth_m,
        initial_penetration_threshold_m=rules.initial_penetration_threshold_m,
        initial_penetration_detected=None if depth_m is None else depth_m > rules.initial_penetration_threshold_m,
        episode_floor_y=floor.height_m if floor else None,
        episode_floor_source=floor.source if floor else None,
        collision_contact_source=_contact_label(recording.header),
        collision_step_fraction=share(None),
        collision_steps=_collision_steps(recording, hits),
        motion_steps=evidence.motion_steps,
        fixed_contact_min_height_m=rules.contact_height_m(floor) if floor else rules.fixed_contact_min_height_m,
        by_body_group_step_fraction=BodyGroups(**{group: share(group) for group in BodyGroups.model_fields}),
        affected_dynamic_object_count=None if affected is None else len(affected),
        direct_dynamic_object_count=None if affected is None else direct,
        indirect_dynamic_object_count=None if affected is None else len(affected) - direct,
        mapped_affected_dynamic_object_count=None if affected is None else len(lengths),
        affected_object_path_length_sum_m=None if affected is None else sum(lengths),
        affected_object_path_length_mean_m=sum(lengths) / len(lengths) if lengths else None,
    )


def _collision_steps(recording: Recording, hits: Contacts | None, group: str | None = None) -> int | None:
    if hits is None:
        return None
    frames = hits.frame if group is None else hits.frame[GROUP_LINKS[group][hits.link]]
    return int(np.count_nonzero(np.bincount(recording.frame_step[frames])))


def _contact_label(header: Header) -> str | None:
    if header.contact_source is None:
        return None
    return "estimated_from_poses" if header.contact_source == "estimated" else "post_physics_30hz"


def _cost(recording: Recording) -> EpisodeCost:
    total, steps = recording.header.reported_cost or _total_cost(recording), len(recording.decisions)
    known = steps > 0 and total.token_source != NO_CALLS
    return EpisodeCost(
        decision_steps=steps,
        **dict(total),
        input_tokens_per_step=total.input_tokens / steps if known else None,
        visible_output_tokens_per_step=total.visible_output_tokens / steps if known else None,
    )


def _total_cost(recording: Recording) -> Cost:
    usages = [attempt.usage for attempt in recording.attempts if attempt.usage is not None]
    sources = {"provider_exact" if usage.exact else "estimated_chars_div_4" for usage in usages}
    return Cost(
        vlm_calls=len(recording.attempts),
        token_source="mixed_exact_and_estimated" if len(sources) > 1 else next(iter(sources), NO_CALLS),
        input_tokens=sum(usage.input_tokens for usage in usages),
        visible_output_tokens=sum(usage.visible_output_tokens for usage in usages),
        reasoning_tokens=sum(usage.reasoning_tokens for usage in usages),
    )


def _interventions(recording: Recording) -> Interventions:
    decisions = recording.decisions
    return Interventions(
        planner_fallbacks=sum(decision.planner_error is not None for decision in decisions),
        verifier_fallbacks=sum(decision.verifier_error is not None for decision in decisions),
        verifier_replacements=sum(d.review is not None and d.review.verdict == "replace" for d in decisions),
    )


def _other_rules(evidence: Evidence, other: Rules, success: Success) -> OtherRules | None:
    """None without the evidence on which the flags of the two sets can differ."""
    if success.find_sr is None and success.nav_sr_20cm is None:
        return None
    theirs = _success(evidence, other)
    return OtherRules(
        name=other.name,
        flipped=tuple(flag for flag in FLAGS if getattr(success, flag) != getattr(theirs, flag)),
        collision_steps=_collision_steps(evidence.recording, collisions(evidence.recording, other)),
    )


def describe_settings(settings: Settings, pins: AssetPins, origin: str) -> dict[str, JsonValue]:
    shaping = settings.model_dump(mode="json", exclude={"profile", "engine", "exo_size"})
    return {**dict(dotted(shaping)), "body": pins.body.get(URDF_PIN, "")[:12], "origin": origin}


def dotted(values: Mapping[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, JsonValue]]:
    """Nested values under names such as `physics.fps`."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
