"""How the metrics move with one threshold."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from clawback.compose.charts import COLOURS, new_figure, plain, save_figure
from clawback.replay.score import Summary
from clawback.replay.score.metrics import HEADLINE
from clawback.replay.score.tables import describe_run, sweep_lines

_COLUMNS = 3


def plot_sweep(key: str, points: Mapping[float, Sequence[Summary]], path: Path) -> None:
    """A panel for each metric that moves, with a line and a 95% band for each run."""
    lines = list(sweep_lines(points))
    firsts = [next(iter(line.values())) for line, _ in lines]
    metrics = {metric.name: metric for _, moved in lines for metric in moved}
    metrics = metrics or {metric.name: metric for run in firsts for metric in run.metrics if metric.name in HEADLINE}
    columns, rows = min(len(metrics), _COLUMNS), math.ceil(len(metrics) / _COLUMNS)
    figure, panels = new_figure(rows, columns, (max(3.6 * columns, 7), 2.8 * rows + 0.4 + 0.2 * len(lines)))
    for axes, metric in zip(panels, metrics.values(), strict=False):
        for index, (line, _) in enumerate(lines):
            found, colour = [run[metric.name] for run in line.values()], COLOURS[index % len(COLOURS)]
            values = [math.nan if each.value is None else each.value for each in found]
            axes.plot(list(line), values, marker="o", markersize=4, color=colour, clip_on=False)
            low, high = zip(*(each.interval or (math.nan, math.nan) for each in found), strict=True)
            axes.fill_between(list(line), low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set_title(plain(metric.heading_in_sweep(key)), loc="left", fontsize=10)
        axes.set_xlabel(key, fontsize=9)
        axes.margins(y=0.15)
        axes.set_ylim(bottom=min(axes.dataLim.ymin, 0))
        if min(points) > 0 and max(points) >= 50 * min(points):
            axes.set_xscale("log")
    for axes in panels[len(metrics) :]:
        axes.set_visible(False)
    labels = [plain(describe_run(run, swept=key)) for run in firsts]
    figure.legend(panels[0].lines, labels, loc="outside lower left", frameon=False, fontsize=8)
    save_figure(figure, path)
