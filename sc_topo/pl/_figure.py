"""Conventions that all plots share."""

import sys
from typing import TypeVar

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

Drawn = TypeVar("Drawn")

# In inches. There is always room for a title, which the user may add later.
PADDING, TITLE, MAX_MARGIN = 0.1, 0.25, 12


def plain(text: object) -> str:
    """Return a user's text in a form that matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")


def new_axes(width: float, height: float) -> Axes:
    """Return axes of this many inches, in a new figure to `fit` around them once they are drawn."""
    return plt.figure(figsize=(width, height), layout="none").add_axes((0, 0, 1, 1))


def fit(ax: Axes) -> None:
    """Grow the figure to hold the labels. A layout engine would measure them at every draw."""
    figure, legend = ax.figure.figure, ax.get_legend()
    outside = [*ax.child_axes, *([legend] if legend else [])]
    box, size = ax.get_tightbbox(bbox_extra_artists=outside), figure.get_size_inches()
    low, high = (box or ax.bbox).get_points() / figure.dpi
    before, after = np.clip([-low, high - size], [(0, 0), (0, TITLE)], MAX_MARGIN) + PADDING
    whole = before + size + after
    figure.set_size_inches(*whole)
    ax.set_position((*(before / whole), *(size / whole)))


def plain_log_ticks(axis: Axis) -> None:
    """Give a logarithmic axis a few plain ticks. Minor ones and formulas double a plot's time."""
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def finish(drawn: Drawn, show: bool | None) -> Drawn | None:
    """Show the figure or return its axes, as scanpy does; `None` follows `sc.settings.autoshow`."""
    if show is None:
        show = getattr(getattr(sys.modules.get("scanpy"), "settings", None), "autoshow", True)
    if not show:
        return drawn
    plt.show()
    return None
