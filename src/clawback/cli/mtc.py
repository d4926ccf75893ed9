"""`clawback mtc`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from clawback.cli.console import finish, note, say, say_json, show_table, values
from clawback.cli.options import AssetOptions, BatchOptions, command
from clawback.core.choices import Axis, QuaternionOrder

if TYPE_CHECKING:
    from clawback.replay.mtc.motion import ClipOptions
    from clawback.replay.mtc.result import MtcScore

_EVENTS_SHOWN = 10


def _clip(metavar: str, about: str) -> object:
    return typer.Option(metavar=metavar, help=about, case_sensitive=False, rich_help_panel="What a clip does not say")


Clips: TypeAlias = Annotated[
    list[Path],
    typer.Argument(
        metavar="CLIP...", help="A recording or a tree of them, a BVH, an SMPL-style NPZ, or a robot's CSV or NPZ."
    ),
]


def _clip_options(
    robot: Annotated[Path | None, _clip("URDF", "The robot that joint configurations move.")] = None,
    scale: Annotated[float, _clip("METRES", "One BVH unit: 0.01 for centimetres, 0.056444 for CMU.")] = 1.0,
    fps: Annotated[float | None, _clip("N", "Frames a second. Default: 30.")] = None,
    up: Annotated[Axis | None, _clip("x|y|z", "Default: the axis that the body stands along.")] = None,
    quaternions: Annotated[
        QuaternionOrder | None, _clip("xyzw|wxyz", "Their order in joint configurations. Default: xyzw.")
    ] = None,
    pelvis: Annotated[str | None, _clip("LINK", "Default: found by name, or else the root.")] = None,
    feet: Annotated[list[str] | None, _clip("LINK,LINK", "Default: ankles and toes, found by name.")] = None,
) -> "ClipOptions":
    from clawback.replay.mtc.motion import ClipOptions

    names = [name.strip() for given in feet or () for name in given.split(",") if name.strip()]
    return ClipOptions(robot, scale, fps, up, quaternions, pelvis, names)


def register(app: typer.Typer) -> None:
    mtc = typer.Typer(
        help="Moving Through Clutter metrics: motion adaptation and penetration depth.", no_args_is_help=True
    )
    app.add_typer(mtc, name="mtc")

    @command(mtc, "reference", options=_clip_options)
    def reference(
        clips: Clips,
        output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The JSON file to write.")],
        options: "ClipOptions",
        assets: AssetOptions,
    ) -> None:
        """Fit walking statistics to clips of level walking."""
        from clawback.jobs.mtc import mtc_reference

        fitted = mtc_reference(clips, output, options, assets=assets)
        for line in fitted.notes:
            note(line)
        say(f"{output}: {len(fitted.clips)} walks of {len(fitted.joints)} joints, at {fitted.speed_m_s:.2f} m/s")

    @command(mtc, "score", options=_clip_options)
    def score(
        clips: Clips,
        options: "ClipOptions",
        assets: AssetOptions,
        batch: BatchOptions,
        reference: Annotated[
            Path | None, typer.Option(metavar="FILE", help="Default: CMU's walks, for human skeletons.")
        ] = None,
        scene: Annotated[
            Path | None,
            typer.Option(metavar="MESH", help="In the clip's frame, in metres. Default: a recording's own."),
        ] = None,
        scene_up: Annotated[
            Axis | None,
            typer.Option(metavar="x|y|z", case_sensitive=False, help="The mesh's up axis, if it is not the clip's."),
        ] = None,
        density: Annotated[
            float | None, typer.Option(metavar="N", help="Samples on each square metre of the body. Default: 750.")
        ] = None,
        as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
        plot: Annotated[
            Path | None, typer.Option(metavar="FILE", help="Draw depth over time and the four parts.")
        ] = None,
    ) -> None:
        """Score how far clips depart from level walking, and how deep they go into a scene."""
        from clawback.jobs.mtc import mtc_score
        from clawback.replay.mtc.samples import SAMPLES_PER_M2

        outcomes = mtc_score(
            clips,
            reference,
            scene,
            options,
            scene_up=scene_up,
            density=SAMPLES_PER_M2 if density is None else density,
            plot=plot,
            assets=assets,
            batch=batch,
        )
        scores = values(outcomes)
        for each in scores:
            for line in each.notes:
                note(line)
            if as_json:
                say_json(each.as_json(), indent=None)
        if not as_json:
            _show(scores)
        finish(outcomes)


def _show(scores: Sequence["MtcScore"]) -> None:
    from clawback.replay.mtc.result import PART_LABELS, WITHOUT_GROUND

    rows = [
        (each.name, each.frames, *(f"{value:.2f}" for value in (adapted.score, *adapted.parts.values())))
        for each in scores
        if (adapted := each.adaptation)
    ]
    if rows:
        show_table(("Clip", "Frames", "Adaptation score", *PART_LABELS.values()), rows)
    for each in scores:
        if not each.penetration:
            continue
        found = each.penetration.values()
        depths = [
            (label, *(f"{found[key + suffix]:.4f}" for key in ("r_col", "d_max", "d_cond", "i_pd")))
            for label, suffix in (("With the ground", ""), ("Without it", WITHOUT_GROUND))
        ]
        say()
        title = f"{each.name}: penetration at {each.penetration.samples:,} samples a frame"
        show_table(("", "r_col", "d_max (m)", "d_cond (m)", "i_pd (m)"), depths, title)
        clutter = sorted((event for event in each.penetration.events if not event.ground), key=lambda e: -e.depth_m)
        events = [
            (e.object, e.link, f"{e.first_frame}-{e.last_frame}", e.frame, f"{e.depth_m:.4f}")
            for e in clutter[:_EVENTS_SHOWN]
        ]
        if events:
            say()
            show_table(("Object", "Link", "Frames", "Deepest at", "Depth (m)"), events, left=2)
        if len(clutter) > _EVENTS_SHOWN:
            say(f"These are the deepest of {len(clutter):,}; --json lists them all.")
