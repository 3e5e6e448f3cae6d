"""The topology-entropy paper's simulated contact maps."""

import numpy as np
from anndata import AnnData

from sc_topo._genome.domains import write_truth
from sc_topo._slots import check_count
from sc_topo.hic import from_matrix

MAX_BINS = 10_000


def simulate_tads(
    n_domains: int | None = None,
    *,
    size: int = 10,
    size_deviation: float = 0.0,
    noise: float = 0.1,
    probability: float = 0.7,
    levels: int = 1,
    random_state: int = 0,
) -> AnnData:
    """Simulate a map of domains with even contacts inside, as Liang et al. (2025) do.

    Two bins are linked with `probability` inside a domain, and `probability * noise` otherwise.
    There is no decay with distance; :func:`simulate_genome` makes a realistic map. The map is
    dense, and may have up to 10,000 bins.

    Parameters
    ----------
    n_domains
        The number of top-level domains. By default 8, 9 or 10, at random.
    size
        The mean number of bins in a domain of the lowest level.
    size_deviation
        The standard deviation of that number. No domain has fewer than 3 bins.
    noise
        The probability of a link between domains, relative to one inside.
    probability
        The probability of a link inside a domain.
    levels
        1 or 2. With 2, each domain has two or three sub-domains, and the map is the sum of one
        graph per level.
    random_state
        The seed.

    Returns
    -------
    A bin table without genomic coordinates. The planted domains are in the form that
    :func:`~sc_topo.hic.tec_o` writes: `obs["truth"]`, `obs["truth_level_2"]` if there are two
    levels, and `uns["truth"]["domains"]`.

    Examples
    --------
    >>> bins = st.datasets.simulate_tads(3, size=10)
    >>> bins.uns["truth"]["domains"]["end"].tolist()
    [10, 20, 30]
    """
    rng = np.random.default_rng(random_state)
    count = rng.integers(8, 11) if n_domains is None else n_domains
    check_count("n_domains", count)
    check_count("size", size, 3)
    check_count("levels", levels, 1, 2)
    if not (0 <= noise <= 1 and 0 < probability <= 1):
        raise ValueError(f"noise and probability must be from 0 to 1; got {noise}, {probability}.")
    if not 0 <= size_deviation <= size:
        raise ValueError(f"size_deviation must be from 0 to size; got {size_deviation}.")
    if count * size * (1 if levels == 1 else 3) > MAX_BINS:
        raise ValueError(
            f"That could take more than {MAX_BINS:,} bins. Use st.datasets.simulate_genome."
        )

    children = np.ones(count, int) if levels == 1 else rng.integers(2, 4, count)
    sizes = np.maximum(3, np.rint(rng.normal(size, size_deviation, children.sum()))).astype(int)
    lowest = np.repeat(np.arange(len(sizes)), sizes)
    labels = [np.repeat(np.arange(count), children)[lowest], lowest][:levels]
    links = np.zeros((len(lowest), len(lowest)), np.int8)
    for label in labels:
        draws = rng.random(links.shape, np.float32)
        links += (draws < probability * noise) | ((draws < probability) & (label[:, None] == label))
    bins = from_matrix(np.triu(links, 1))
    write_truth(bins, labels)
    return bins
