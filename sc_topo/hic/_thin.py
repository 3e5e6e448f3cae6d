"""Thinning a map to a lower sequencing depth."""

from copy import deepcopy

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._genome.bins import block_of, chromosomes, contact_matrix
from sc_topo._slots import check_count
from sc_topo.core.pixels import storage_dtype
from sc_topo.core.types import Ints


def thin(bins: AnnData, n_contacts: int, *, random_state: int = 0) -> AnnData:
    """Keep a random sample of a map's contacts, as if it had been sequenced less deeply.

    A deeper map shows more boundaries. Thin all samples to the depth of the shallowest before you
    compare how many domains they have.

    Parameters
    ----------
    bins
        A bin table of raw counts.
    n_contacts
        How many contacts to keep, exactly. Only contacts in the table count: those within
        chromosomes, the main diagonal included, and each of them once.
    random_state
        The seed.

    Returns
    -------
    A new bin table with the thinned contacts, and with copies of `obs` and `uns`. Balancing
    weights still apply. Results that were called on the full map are copied as they are, so call
    them again.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 10_000_000})
    >>> thinner = st.hic.thin(bins, 50_000)
    >>> int(np.triu(thinner.obsp["contacts"].toarray()).sum())
    50000
    """
    if isinstance(n_contacts, float) and n_contacts.is_integer():
        n_contacts = int(n_contacts)  # 1e6
    check_count("n_contacts", n_contacts)
    found, matrix = chromosomes(bins), contact_matrix(bins)
    upper = sparse.block_diag([sparse.triu(block_of(matrix, each)) for each in found], format="csr")
    if (upper.data % 1).any():
        raise ValueError(
            "Only raw counts can be thinned, and this map holds normalised values. Read the "
            "counts that they were made from."
        )
    counts = upper.data.astype(np.int64)
    if n_contacts > counts.sum():
        raise ValueError(
            f"n_contacts is {n_contacts:,}, but the map has only {counts.sum():,} contacts. "
            "Thin every sample to the depth of the shallowest."
        )
    kept = _sample(counts, n_contacts, np.random.default_rng(random_state))
    upper.data = kept.astype(storage_dtype(kept))
    upper.eliminate_zeros()
    contacts = sparse.csr_matrix(upper + sparse.triu(upper, 1).T)
    return AnnData(obs=bins.obs.copy(), uns=deepcopy(dict(bins.uns)), obsp={"contacts": contacts})


def _sample(counts: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Draw `size` of the contacts without replacement, and return how many each pixel keeps.

    NumPy's hypergeometric sampler stops at a billion contacts. A binomial draw comes close to
    `size`, and single contacts, chosen at random, make up the difference.
    """
    kept = rng.binomial(counts, size / counts.sum())
    missing = size - int(kept.sum())
    ends = np.cumsum(counts - kept if missing > 0 else kept)
    chosen = rng.choice(ends[-1], abs(missing), replace=False)
    np.add.at(kept, np.searchsorted(ends, chosen, side="right"), np.sign(missing))
    return kept
