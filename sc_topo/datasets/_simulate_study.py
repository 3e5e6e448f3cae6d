"""A whole simulated study, for trying every step from raw counts to a report."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._slots import check_count

#: Each type's share of a healthy donor's cells, and the programmes of genes that it switches on.
TYPES = {
    "CD4 T": (0.30, ["Lymphoid", "T", "CD4"]),
    "CD8 T": (0.20, ["Lymphoid", "T", "CD8"]),
    "B": (0.15, ["Lymphoid", "B"]),
    "Monocyte": (0.23, ["Myeloid", "Mono"]),
    "Dendritic": (0.12, ["Myeloid", "DC"]),
}
#: The number of genes in each programme, and how many times higher they are where it is on.
PROGRAMMES = dict.fromkeys(["Lymphoid", "Myeloid", "T", "B", "Mono", "DC"], (30, 12.0))
PROGRAMMES |= dict.fromkeys(["CD4", "CD8"], (12, 6.0))
N_GENES, DEPTH, DAMAGED, MOST_CELLS = 600, 1500, 0.04, 200_000


def simulate_study(
    n_donors: int = 8, cells_per_donor: int = 400, *, random_state: int | None = 0
) -> AnnData:
    """Simulate raw counts of blood cells from controls and patients, sequenced in two batches.

    There are five cell types, of which the two kinds of T cell differ in only a few genes. Patients
    have a quarter of the usual B cells. Each batch scales every gene by its own factor, and 4% of
    the cells are damaged, with a tenth of the usual counts. Genes are named after the cells in
    which they are high, such as `"Lymphoid_3"` and `"CD8_0"`.

    Parameters
    ----------
    n_donors
        The number of donors. Every second one is a patient, and every second pair is in batch 2.
    cells_per_donor
        The number of cells from each.
    random_state
        The seed.

    Returns
    -------
    Sparse counts of 600 genes in `X`, and `obs` with `label`, `donor`, `condition` and `batch`.

    Examples
    --------
    >>> adata = st.datasets.simulate_study(4, 50)
    >>> adata.shape, list(adata.obs["condition"].cat.categories)
    ((200, 600), ['control', 'patient'])
    """
    check_count("n_donors", n_donors)
    check_count("cells_per_donor", cells_per_donor, 1, MOST_CELLS // n_donors)
    rng = np.random.default_rng(random_state)
    owners = [name for name, (count, _) in PROGRAMMES.items() for _ in range(count)]
    owners += ["Gene"] * (N_GENES - len(owners))
    means = np.where(np.equal(owners, "Gene"), 1, 0.15) * rng.lognormal(0, 0.6, N_GENES)
    profiles = means * [
        [PROGRAMMES[owner][1] if owner in programmes else 1 for owner in owners]
        for _, programmes in TYPES.values()
    ]
    batch_effects = rng.lognormal(0, 0.35, (2, N_GENES))

    counts, labels = [], []
    for donor in range(n_donors):
        shares = np.array([share for share, _ in TYPES.values()])
        shares[list(TYPES).index("B")] /= 4 if donor % 2 else 1
        labels.append(rng.choice(len(TYPES), cells_per_donor, p=rng.dirichlet(300 * shares)))
        rates = profiles[labels[-1]] * batch_effects[donor // 2 % 2]
        depths = DEPTH * rng.lognormal(0, 0.2, (cells_per_donor, 1))
        depths[rng.random(cells_per_donor) < DAMAGED] /= 10
        rates *= depths / rates.sum(axis=1, keepdims=True)
        counts.append(sparse.csr_matrix(rng.poisson(rng.gamma(8, rates / 8)), dtype=np.float32))

    donors = np.arange(n_donors).repeat(cells_per_donor)
    columns = {
        "label": (np.concatenate(labels), list(TYPES)),
        "donor": (donors, [f"donor {number + 1}" for number in range(n_donors)]),
        "condition": (donors % 2, ["control", "patient"]),
        "batch": (donors // 2 % 2, ["batch 1", "batch 2"]),
    }
    obs = {name: pd.Categorical.from_codes(*column) for name, column in columns.items()}
    genes = [f"{owner}_{place - owners.index(owner)}" for place, owner in enumerate(owners)]
    return AnnData(sparse.vstack(counts, format="csr"), obs, pd.DataFrame(index=genes))
