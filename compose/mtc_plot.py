"""The Moving Through Clutter metrics as one figure: the adaptation score's parts, and depth over time."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from clawback.compose.charts import COLOURS, new_figure, plain, save_figure
from clawback.core.errors import ClawbackError
from clawback.replay.mtc.result import PART_LABELS, Adaptation, MtcScore, Penetration

MAX_BARS = 24
MAX_TIMELINES = 6
_LABELLED_EVENTS = 3
_NAME_LENGTH = 44


def plot_mtc(scores: Mapping[str, MtcScore], path: Path) -> None:
    """Of many clips, it shows those that score highest and those that go deepest."""
    adapted = [(name, score.adaptation) for name, score in scores.items() if score.adaptation]
    timed = [(name, score.penetration, score.fps) for name, score in scores.items() if score.penetration]
    if not (adapted or timed):
        raise ClawbackError(f"No clip has a score or a depth to draw in {path}. The notes say what is missing.")
    bars = sorted(adapted, key=lambda item: -item[1].score)[:MAX_BARS]
    timelines = sorted(timed, key=lambda item: -item[1].depth_without_ground_m.max())[:MAX_TIMELINES]
    heights_in = [1.3 + 0.4 * len(bars)] * bool(bars) + [2.2] * len(timelines)
    figure, panels = new_figure(len(heights_in), 1, (9, sum(heights_in)))
    if grid := panels[0].get_gridspec():
        grid.set_height_ratios(heights_in)
    if bars:
        _draw_parts(panels.pop(0), bars, len(adapted))
    for axes, timeline in zip(panels, timelines, strict=True):
        _draw_depth(axes, *timeline)
    if len(timed) > len(timelines):
        figure.supxlabel(f"The {len(timelines)} deepest of {len(timed)} clips", fontsize=8)
    save_figure(figure, path)


def _short(name: str) -> str:
    """The end of a path, from a folder's boundary if one fits."""
    return plain(name if len(name) <= _NAME_LENGTH else ".../" + name[-_NAME_LENGTH:].split("/", 1)[-1])


def _draw_parts(axes: Axes, bars: list[tuple[str, Adaptation]], total: int) -> None:
    rows = np.arange(len(bars))
    for index, (part, label) in enumerate(PART_LABELS.items()):
        axes.barh(rows + (index - 1.5) * 0.2, [each.parts[part] for _, each in bars], 0.18, label=label)
    axes.axvline(1.0, color=COLOURS[-1], linestyle="--", linewidth=1)
    axes.set_yticks(rows, [f"{_short(name)}\nscore {each.score:.2f}" for name, each in bars])
    axes.set_ylim(len(bars) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
    axes.set_xlabel("Distance from level walking (ordinary walking is about 1, dashed)", fontsize=8)
    shown = f": the {len(bars)} highest of {total}" if total > len(bars) else ""
    axes.set_title(f"Motion adaptation{shown}", loc="left", fontsize=10, pad=18)
    axes.legend(
        ncols=4, fontsize=8, frameon=False, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0, borderaxespad=0.3
    )


def _draw_depth(axes: Axes, name: str, penetration: Penetration, fps: float) -> None:
    time_s = np.arange(len(penetration.depth_m)) / fps
    axes.plot(time_s, penetration.depth_m * 100, color="#A8A8A8", linewidth=0.8, label="With the ground")
    axes.plot(time_s, penetration.depth_without_ground_m * 100, color=COLOURS[1], linewidth=1.1, label="Without it")
    span_s, labelled_s = len(time_s) / fps, list[float]()
    for event in sorted(penetration.events, key=lambda event: -event.depth_m):
        moment_s = event.frame / fps
        if (
            not event.ground
            and len(labelled_s) < _LABELLED_EVENTS
            and all(abs(moment_s - other) > span_s / 4 for other in labelled_s)
        ):
            labelled_s.append(moment_s)
            axes.plot(moment_s, event.depth_m * 100, "o", color=COLOURS[1], markersize=3)
            axes.annotate(
                f"{_short(event.link)}\nin {plain(event.object[:28])}",
                (moment_s, event.depth_m * 100),
                xytext=(0, 4),
                textcoords="offset points",
                ha=("left", "center", "center", "center", "right")[int(5 * moment_s / span_s)],
                fontsize=7,
            )
    top_cm = max(float(penetration.depth_m.max()) * 135, 0.5)
    axes.set(xlim=(0, span_s), ylim=(-top_cm / 50, top_cm))
    axes.set_xlabel("Time (s)", fontsize=8)
    axes.set_ylabel("Depth (cm)", fontsize=8)
    axes.set_title(f"Penetration: {_short(name)}", loc="left", fontsize=10)
    axes.legend(ncols=2, fontsize=8, frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
