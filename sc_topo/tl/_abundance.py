"""How the samples and conditions of a study spread over the tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._cells.node_results import hierarchy_table, node_result
from sc_topo._cells.samples import Study, count_cells, read_samples, read_study
from sc_topo._logging import log
from sc_topo._slots import params, write_slots
from sc_topo.core.cells.abundance import compare_conditions, dominance


def abundance(
    adata: AnnData,
    sample_key: str,
    condition_key: str | None = None,
    *,
    conditions: Sequence[Any] | None = None,
    covariates: str | Sequence[str] = (),
    key: str = "tec_u",
    groupby: str | None = None,
) -> pd.DataFrame:
    """Find the nodes that one sample dominates, and those that change between two conditions.

    Samples, not cells, are the replicates, so each condition needs at least two. When one cell type
    shrinks, the share of all others grows. To keep them from looking changed, each node is counted
    against the clusters that keep their proportions to one another. :doc:`/abundance` gives the
    method and its limits. :func:`~sc_topo.pl.tec_tree` and :func:`~sc_topo.pl.report` show the
    result.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run. Only `obs` and the tree are read.
    sample_key
        The `obs` column that names each cell's sample. Cells without one are left out. If every
        sample has cells of both conditions, as donors before and after a treatment do, the test is
        paired.
    condition_key
        The `obs` column that names each cell's condition. Without it, nothing is tested.
    conditions
        The baseline, and the condition to compare with it. By default these are the column's two
        categories, in their order.
    covariates
        `obs` columns that describe whole samples and whose effect is removed, such as sex, age or
        batch. A column of numbers is taken as a trend, so make numbered batches categorical.
    key, groupby
        As in :func:`~sc_topo.get.hierarchy`.

    Returns
    -------
    The table of :func:`~sc_topo.get.hierarchy` with these further columns, of which the last four
    rows need a condition. The figures that the plots draw are stored in `uns["tec_u_abundance"]`.

    `top_sample`, `dominance`
        The sample that is most in excess in the node, and by how much: 0 if the node mixes the
        samples as the whole study does, and 1 if all its cells come from that sample.
    `log2_fold_change`
        Positive if the node is more abundant in the second condition than in the baseline.
    `pval`, `pval_adj`
        The p-value, and its Benjamini-Hochberg adjustment over the nodes. The root is not tested.
    `share_<condition>`
        The node's share of a sample's cells, averaged over the samples of each condition.
    `steady`
        Whether this is one of the clusters that the nodes are counted against.

    Examples
    --------
    Eight donors, of whom the four patients have lost most cells of one type:

    >>> adata = st.datasets.simulate_blobs(4, 1000, n_dims=10)
    >>> st.tl.tec_u(adata, n_clusters=4)
    >>> donor = np.arange(adata.n_obs) % 8
    >>> adata.obs["donor"], adata.obs["group"] = donor, np.where(donor < 4, "control", "patient")
    >>> lost = (adata.obs["tec_u"] == "2") & (donor >= 4) & (np.arange(adata.n_obs) % 5 > 0)
    >>> table = st.tl.abundance(adata[~lost].copy(), "donor", "group")
    >>> table.query("pval_adj < 0.05")["cluster"].dropna().tolist()
    ['2']
    """
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    if condition_key is None and (conditions is not None or covariates):
        raise ValueError("conditions and covariates belong to a test. Pass condition_key too.")
    clusters = load_clusters(adata, key, groupby)[1]
    samples = read_samples(adata, sample_key)
    top, excess = dominance(count_cells(clusters, samples.codes, len(samples.categories)))
    top_sample = pd.Categorical.from_codes(
        np.where(excess > 0, top, -1), samples.categories.astype(str)
    )
    stored = {"top_sample": top_sample, "dominance": excess}
    further: dict[str, Any] = {}
    recorded = params(sample_key=sample_key, condition_key=condition_key)
    if condition_key is not None:
        study = read_study(adata, clusters, samples, condition_key, conditions, covariates)
        tested, further = _test(clusters, study)
        stored |= tested
        recorded |= params(conditions=study.conditions, covariates=covariates or None)
        log.info("Positive changes are towards {1!r}, from {0!r}.".format(*study.conditions))

    table, order = hierarchy_table(adata, key, clusters), clusters.order()
    for name, values in (stored | further).items():
        table[name] = values[order]
    write_slots(adata, uns=node_result(key, "abundance", clusters, stored, recorded))
    return table


def _test(clusters: Clusters, study: Study) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the columns of the test, and those that explain it."""
    counts = count_cells(clusters, study.replicates, len(study.design))
    change, steady = compare_conditions(counts, clusters.children, study.design)
    testable = np.append(counts[:-1].any(axis=1), False)
    pval, adjusted = np.where(testable, change.pvalues(), np.nan), np.full(len(counts), np.nan)
    adjusted[testable] = stats.false_discovery_control(pval[testable])
    tested = {
        "log2_fold_change": np.where(testable, change.estimate / np.log(2), np.nan),
        "pval": pval,
        "pval_adj": adjusted,
    }
    shares = {
        f"share_{name}": (counts / counts[-1])[:, study.design[:, -1] == side].mean(axis=1)
        for side, name in enumerate(study.conditions)
    }
    return tested, shares | {"steady": np.pad(steady, (0, len(clusters.children)))}
