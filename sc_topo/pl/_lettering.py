"""Measuring text, and placing it so that no two pieces overlap."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from sc_topo.core.types import Floats
from sc_topo.pl._figure import plain

SMALLEST = 5.0  # points; journals allow no smaller type
LINE = 1.15  # the height of a line of text, over its size


def size_in_points(ax: Axes) -> tuple[float, float]:
    """Return the width and the height of some axes."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


@lru_cache(4096)
def _advance(letter: str, family: tuple[str, ...]) -> float:
    font = FontProperties(family=list(family), size=100)
    wide, narrow = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{letter}|", "||")
    )
    return float(wide - narrow) / 100


def text_width(text: str, size: float) -> float:
    """Return the width in points of the longest line of a text."""
    family = tuple(mpl.rcParams["font.family"])
    return size * max(sum(_advance(c, family) for c in line) for line in text.split("\n"))


def shortened(text: str, size: float, room: float) -> str:
    """Drop letters from the middle of a text until it fits, since names often differ at the end."""
    short, kept = text, min(len(text), 200)
    while text_width(short, size) > room and kept > 2:
        kept -= 1
        short = f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
    return short


class Spot(NamedTuple):
    """A place for a text: a point in the data, an offset in points, and the text's alignment."""

    x: float
    y: float
    right: float = 0
    up: float = 0
    ha: Literal["left", "center", "right"] = "center"
    va: Literal["bottom", "center", "top"] = "center"


class Lettering:
    """Writes each text at the first of its spots that is free. The axes' limits must be final."""

    def __init__(self, ax: Axes, right_edge: float | None = None) -> None:
        self.ax, self.to_points = ax, ax.transLimits.transform
        self.size = np.array(size_in_points(ax))
        self.right_edge = self.size[0] if right_edge is None else right_edge
        self.boxes = np.empty((0, 4))

    def _box(self, spot: Spot, width: float, height: float) -> np.ndarray:
        x, y = self.to_points((spot.x, spot.y)) * self.size + (spot.right, spot.up)
        x -= width * {"left": 0, "center": 0.5, "right": 1}[spot.ha]
        y -= height * {"bottom": 0, "center": 0.5, "top": 1}[spot.va]
        return np.array([x, y, x + width, y + height])

    def keep_clear(self, left: Floats, right: Floats, y: Floats, margin: float) -> None:
        """Keep text this many points away from some horizontal lines, or dots."""
        low, high = (self.to_points(np.column_stack([x, y])) * self.size for x in (left, right))
        self.boxes = np.vstack([self.boxes, np.hstack([low - margin, high + margin])])

    def write(self, text: str, spots: Sequence[Spot], size: float, **style: Any) -> bool:
        """Write a text, and return whether there was room for it."""
        width = text_width(text, size) * (1.15 if style.get("weight") == "bold" else 1) + 1
        for spot in spots:
            box = self._box(spot, width, LINE * size * (text.count("\n") + 1))
            hits = ((box[:2] < self.boxes[:, 2:]) & (box[2:] > self.boxes[:, :2])).all(axis=1)
            if box[0] >= 0 and box[2] <= self.right_edge and not hits.any():
                self.boxes = np.vstack([self.boxes, box])
                self.ax.annotate(
                    plain(text),
                    spot[:2],
                    spot[2:4],
                    textcoords="offset points",
                    ha=spot.ha,
                    va=spot.va,
                    size=size,
                    linespacing=1.1,
                    bbox={"facecolor": "w", "alpha": 0.75, "linewidth": 0, "pad": 0},
                    **style,
                )
                return True
        return False
