import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_topo as st


@pytest.mark.parametrize("share", [0.001, 0.5, 1])
def test_exactly_that_many_of_the_maps_own_contacts_stay(share):
    bins = st.datasets.simulate_genome(resolution=200_000, contacts_per_mb=2_000)
    before = bins.obsp["contacts"].copy()
    wanted = int(share * sparse.triu(before).sum())
    thinner = st.hic.thin(bins, wanted)
    after = thinner.obsp["contacts"]
    assert sparse.triu(after).sum() == wanted
    assert (after != after.T).nnz == (after > before).nnz == 0
    assert (bins.obsp["contacts"] != before).nnz == 0
    pd.testing.assert_frame_equal(thinner.obs, bins.obs)


def test_pixels_keep_hypergeometric_counts():
    bins = st.hic.from_matrix(np.array([[30, 10], [10, 60]]))
    kept = [st.hic.thin(bins, 50, random_state=seed).obsp["contacts"][0, 0] for seed in range(200)]
    assert np.mean(kept) == pytest.approx(15, abs=0.5)
    assert np.var(kept) == pytest.approx(50 * 0.3 * 0.7 * 50 / 99, rel=0.3)


def test_billions_of_contacts_are_thinned():
    thinner = st.hic.thin(st.hic.from_matrix(np.full((3, 3), 10**9)), 2e9)
    assert np.triu(thinner.obsp["contacts"].toarray()).sum() == 2 * 10**9


def test_what_cannot_be_thinned_is_refused():
    with pytest.raises(ValueError, match="only 6 contacts"):
        st.hic.thin(st.hic.from_matrix(np.ones((3, 3))), 7)
    with pytest.raises(ValueError, match="n_contacts must be a whole number"):
        st.hic.thin(st.hic.from_matrix(np.ones((3, 3))), 0.5)
    with pytest.raises(ValueError, match="raw counts"):
        st.hic.thin(st.hic.from_matrix(np.full((3, 3), 1.5)), 2)
