"""Running TEC-U on an object of our own, as one step of another function."""

from logging import LogRecord
from typing import Any

from anndata import AnnData

from sc_topo._logging import log
from sc_topo.tl._tec_u import tec_u


def tec_u_aside(cells: AnnData, **options: Any) -> AnnData:
    """Cluster `cells` without the messages about their slots, which are not the user's."""

    def is_shown(record: LogRecord) -> bool:
        return record.module != "_tec_u"

    log.addFilter(is_shown)
    try:
        tec_u(cells, **options)
    finally:
        log.removeFilter(is_shown)
    return cells
