"""Balancing says when it fails."""

import numpy as np
from scipy import sparse

from sc_topo.core.balance import balancing_weights


def test_bins_that_cannot_be_balanced_are_masked_with_a_warning(capsys):
    # 20 bins touch only 30 others, so that the two sides cannot have equal sums.
    sides = sparse.block_array([[None, np.ones((20, 30))], [np.ones((30, 20)), None]])
    matrix = sparse.csr_matrix(sparse.block_diag([np.ones((30, 30)), sides]))
    weights = balancing_weights(matrix, "chr9")
    assert "did not converge in chr9. 50 bins" in capsys.readouterr().err
    assert np.isnan(weights).tolist() == [False] * 30 + [True] * 50
    balancing_weights(matrix[:30, :30])
    assert capsys.readouterr().err == ""
