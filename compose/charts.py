"""Plots in one style. They use Matplotlib without pyplot, so they need no display and keep no global state."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clawback.core.errors import UsageError
from clawback.core.files import atomic_path

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def new_figure(rows: int = 1, columns: int = 1, size_in: tuple[float, float] = (8, 4.5)) -> tuple[Figure, list[Axes]]:
    """A grid of axes, listed row by row."""
    figure = Figure(figsize=size_in, dpi=150, layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(rows * columns)]
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#E4E4E4", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=8)
    return figure, panels


def plain(text: str) -> str:
    """Text from a file, which Matplotlib would otherwise read as mathematics between dollar signs."""
    return text.replace("$", r"\$")


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"Cannot tell a plot's format from {path}. End its name in {', '.join(PLOT_SUFFIXES)}.")


def save_figure(figure: Figure, path: Path) -> None:
    check_plot_path(path)
    with atomic_path(path) as temporary:
        figure.savefig(temporary)
