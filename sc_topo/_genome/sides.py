"""What both compartment callers share: the labels and the summary that they write."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import Region
from sc_topo._genome.tracks import Track
from sc_topo._logging import listing, log
from sc_topo.core.types import Floats

SIDES = "A", "B", "1", "2"


def track_name(track: Track | None) -> str | None:
    """Return what to record of a track."""
    return None if track is None else "table" if isinstance(track, pd.DataFrame) else str(track)


def join_scores(n_bins: int, found: Sequence[Region], scores: Iterable[Floats]) -> Floats:
    """Return one score per bin, NaN outside the regions."""
    joined = np.full(n_bins, np.nan)
    for region, score in zip(found, scores, strict=True):
        joined[region.rows] = score
    return joined


def side_labels(
    score: Floats, found: Sequence[Region], oriented: Iterable[bool], labelled: Iterable[bool]
) -> pd.Categorical:
    """Label the bins by the sign of their score: A and B in oriented regions, else 1 and 2."""
    codes = np.full(len(score), -1, dtype=np.int8)
    for region, has_track, is_labelled in zip(found, oriented, labelled, strict=True):
        if is_labelled:
            codes[region.rows] = (score[region.rows] <= 0) + (0 if has_track else 2)
    codes[np.isnan(score)] = -1
    pairs = [pair for pair in (0, 1) if (codes // 2 == pair).any()] or [1]
    sides = [side for pair in pairs for side in SIDES[2 * pair : 2 * pair + 2]]
    codes[codes >= 0] -= 2 * pairs[0]
    return pd.Categorical.from_codes(codes, sides)


def region_table(bins: AnnData, found: Sequence[Region], **columns: Any) -> pd.DataFrame:
    """Return a row per region, with its name and coordinates before `columns`."""
    names, chroms, firsts, stops = zip(*found, strict=True)
    return pd.DataFrame(
        {
            "name": pd.Categorical(names, pd.unique(np.array(names, dtype=object))),
            "chrom": pd.Categorical(chroms, pd.unique(np.array(chroms, dtype=object))),
            "start": bins.obs["start"].to_numpy(np.int64)[list(firsts)],
            "end": bins.obs["end"].to_numpy(np.int64)[np.array(stops) - 1],
        }
        | columns
    )


def warn_about(summary: pd.DataFrame, where: Any, message: str) -> None:
    """Log `message`, with the names of the regions `where` it holds in place of its braces."""
    if where.any():
        log.warning(message.format(listing(summary["name"][where])))
