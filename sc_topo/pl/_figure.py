"""Conventions that all plots share."""

import sys
from typing import TypeVar

import matplotlib.pyplot as plt

Drawn = TypeVar("Drawn")


def plain(text: object) -> str:
    """Return a user's text in a form that matplotlib will not read as a formula."""
    return str(text).replace("$", r"\$")


def finish(drawn: Drawn, show: bool | None) -> Drawn | None:
    """Show the figure or return its axes, as scanpy does; `None` follows `sc.settings.autoshow`."""
    if show is None:
        show = getattr(getattr(sys.modules.get("scanpy"), "settings", None), "autoshow", True)
    if not show:
        return drawn
    plt.show()
    return None
