"""Messages and progress bars that obey `sc.settings.verbosity`, without importing scanpy."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")


def _threshold() -> int:
    # Until scanpy is imported, its verbosity is at the default.
    settings = getattr(sys.modules.get("scanpy"), "settings", None)
    return logging.WARNING if settings is None else int(settings.verbosity.level)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= _threshold():
            print(self.format(record), file=sys.stderr)


log = logging.getLogger("sc_topo")
log.setLevel(logging.INFO)
log.addHandler(_Handler())
log.propagate = False


def progress(items: Iterable[Item], *, total: int, label: str, unit: str = "it") -> Iterator[Item]:
    """Yield `items`, with a bar on stderr once the work has taken two seconds."""
    silent = _threshold() > logging.WARNING
    yield from tqdm(items, label, total, leave=False, disable=silent, unit=unit, delay=2)


def listing(names: Iterable[object], limit: int = 30) -> str:
    """Join names for a message, and count those past the limit."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest
