"""The key beneath `tec_tree`."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.legend import Legend
from matplotlib.legend_handler import HandlerTuple
from matplotlib.ticker import MaxNLocator

from sc_topo.pl._figure import plain
from sc_topo.pl._lettering import shortened, size_in_points, text_width
from sc_topo.pl._tree_branches import Entry

# In units of the font's size.
ROW, GAP, BAR_HEIGHT, BAR_WIDTH = 1.45, 1.0, 2.8, 10


def _handle_width(entries: Sequence[Entry]) -> float:
    return 1.3 * max(len(marks) for _, marks in entries)


def _columns(entries: Sequence[Entry], width: float, size: float) -> int:
    """Return the most columns that fit, when the entries fill them one after another."""
    widths = [text_width(text, size) + size * (_handle_width(entries) + 0.4) for text, _ in entries]
    for columns in range(min(len(entries), 12), 1, -1):
        total = sum(part.max() for part in np.array_split(widths, columns))
        if total + (columns - 1) * GAP * size <= width:
            return columns
    return 1


def legend_height(entries: Sequence[Entry], width: float, size: float) -> float:
    """Return the points that a legend needs in axes of this width."""
    rows = math.ceil(len(entries) / _columns(entries, width, size)) if entries else 0
    return size * (ROW * rows + 0.5 * bool(rows))


def draw_legend(ax: Axes, entries: Sequence[Entry], top: float, size: float) -> Legend:
    """Draw a legend whose top is this many points above the bottom of the axes."""
    width, height = size_in_points(ax)
    room = width - size * (_handle_width(entries) + 0.4)
    return ax.legend(
        [marks for _, marks in entries],
        [plain(shortened(text, size, room)) for text, _ in entries],
        handler_map={tuple: HandlerTuple(ndivide=None, pad=0.1)},
        loc="upper left",
        bbox_to_anchor=(0, top / height),
        ncols=_columns(entries, width, size),
        fontsize=size,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=_handle_width(entries),
        handletextpad=0.4,
        labelspacing=0.3,
        columnspacing=GAP,
    )


def draw_color_bar(ax: Axes, colored: ScalarMappable, label: str, top: float, size: float) -> None:
    """Draw a short colour bar with its label to the right."""
    width, height = size_in_points(ax)
    left, length = 1.5 * size, min(BAR_WIDTH * size, 0.3 * width)
    bar = ax.inset_axes((left / width, (top - size) / height, length / width, 0.7 * size / height))
    ax.figure.colorbar(colored, bar, orientation="horizontal", ticks=MaxNLocator(2))
    bar.tick_params(labelsize=size, length=1.5, pad=1)
    text = plain(shortened(label, size, width - left - 1.08 * length))
    bar.text(1.08, 0.5, text, size=size, va="center", transform=bar.transAxes)
