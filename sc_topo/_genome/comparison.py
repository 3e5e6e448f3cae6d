"""The table that both comparisons return."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.export import within_chromosomes
from sc_topo._genome.samples import Samples
from sc_topo._logging import listing, log
from sc_topo.core.changes.background import Measured
from sc_topo.core.changes.difference import (
    Noise,
    Values,
    fit_noise,
    local_change,
    log_ratios,
)
from sc_topo.core.types import Floats, Ints

#: The false discovery rate at which changes are counted, marked and written by default.
FDR = 0.05
#: Beyond this factor, a change of strength over the whole genome is reported as a warning.
_NOTABLE = 1.15


class Tested(NamedTuple):
    """The places that have a value in both groups, and their tests."""

    places: Ints
    values: Values
    noise: Noise
    change: Floats
    pval: Floats


def run_tests(samples: Samples, places: Sequence[Ints], measured: Sequence[Measured]) -> Tested:
    """Test the places of all regions together."""
    is_second = samples.is_second
    both = np.zeros(0, bool)
    if measured:
        joined = Measured(*(np.concatenate(each, axis=-1) for each in zip(*measured, strict=True)))
        values = log_ratios(joined)
        both = values.in_both(is_second)
    if not both.any():
        raise ValueError(
            "No place has enough contacts in both groups to compare them. Check that the maps "
            "cover the same chromosomes, and give a resolution that suits their depth."
        )
    values = values.at(both)
    region = np.repeat(np.arange(len(places)), [len(each) for each in places])[both]
    noise = fit_noise(values, region, is_second, is_counted=not samples.normalised)
    return Tested(
        np.concatenate(places)[both], values, noise, *local_change(values, is_second, noise)
    )


def place_table(bins: AnnData, first: Ints, last: Ints) -> pd.DataFrame:
    """Return the intervals from the bins `first` to the bins `last`."""
    table = bins.obs[["chrom", "start"]].iloc[first].reset_index(drop=True)
    end = bins.obs["end"].to_numpy()[last]
    return table.assign(end=within_chromosomes(bins, table["chrom"], end))


def comparison_table(
    kind: str,
    samples: Samples,
    tested: Tested,
    rows: Ints | slice,
    where: pd.DataFrame,
    pval_adj: Floats,
) -> pd.DataFrame:
    """Return the `rows` of the tests as a table, and say what holds for the whole genome."""
    value, weight = values = tested.values.at(rows)
    means, _ = values.by_group(samples.is_second)
    table = where.assign(
        change=means[1] - means[0],
        local_change=tested.change[rows],
        pval=tested.pval[rows],
        pval_adj=pval_adj,
    )
    names, own = [*samples.groups, *samples.names], np.where(weight > 0, value, np.nan)
    table = table.join(pd.DataFrame(np.vstack([means, own]).T, columns=names))
    strength, totals = tested.noise.strength, tested.values.weight.sum(axis=1)
    if not totals.all():
        absent = listing(np.array(samples.names)[totals == 0])
        log.warning(f"{absent} had too few contacts to take part in the comparison.")
    first, second = (
        np.average(strength[group], weights=totals[group])
        for group in (~samples.is_second, samples.is_second)
    )
    is_replicated = bool(np.isfinite(tested.noise.freedom).all())
    table.attrs = {
        "kind": kind,
        "groups": samples.groups,
        "resolution": samples.reading.options.resolution,
        "noise": "replicates" if is_replicated else "unknown" if samples.normalised else "counting",
        "strength_ratio": float(second / first),
        "strength": dict(zip(samples.names, strength.tolist(), strict=True)),
    }
    _report(table, samples)
    return table


def _report(table: pd.DataFrame, samples: Samples) -> None:
    kind, factor = table.attrs["kind"], table.attrs["strength_ratio"]
    if table.attrs["noise"] == "counting":
        log.warning(
            "There are no replicates, so the p values allow only for the noise of counting. A "
            "significant change may be one between two samples, and not between the conditions."
        )
    elif table.attrs["noise"] == "unknown":
        log.warning(
            f"The values of {listing(sorted(samples.normalised))} are normalised and there are no "
            "replicates, so their noise is unknown and there are no p values. Give raw counts."
        )
    say = log.info if 1 / _NOTABLE < factor < _NOTABLE else log.warning
    say(
        f"Over the whole genome, the {kind} of {samples.groups[1]} are {factor:.2f} times as "
        f"strong as those of {samples.groups[0]}. The p values test for changes beyond that."
    )


def sample_columns(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Return the two groups of a comparison, and the columns of each one's samples.

    They are told from the names of the columns, which outlast a trip through a text file.
    """
    names = [str(name) for name in table.columns] if isinstance(table, pd.DataFrame) else []
    found = {group: [name for name in names if name.startswith(f"{group}:")] for group in names}
    found = {group: own for group, own in found.items() if own}
    if len(found) < 2:
        raise ValueError(
            "Expected the table of st.hic.compare_boundaries or st.hic.compare_compartments, with "
            "the columns of its groups and samples."
        )
    return list(found)[:2], list(found.values())[:2]


def significant(table: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """Return the changes at this false discovery rate."""
    if not 0 < fdr <= 1:
        raise ValueError(f"fdr must be above 0 and at most 1; got {fdr!r}.")
    return table[table["pval_adj"] < fdr]
