from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_topo as st
from sc_topo._genome import flow_regions
from sc_topo.core.compartments import operators


def accuracy(bins):
    right = np.mean((bins.obs["polymer_flow_score"] > 0) == (bins.obs["true_compartment"] == "A"))
    return max(right, 1 - right)


def summary(bins):
    return bins.uns["polymer_flow"]["summary"].iloc[0]


def literal(bins, name, gamma):
    """The paper's definitions, entry by entry, with P(s) = 1/s: the graph and the matrix."""
    a, n = bins.obsp["contacts"].toarray().astype(float), bins.n_obs
    s = abs(np.subtract.outer(np.arange(n), np.arange(n)))
    a = np.where(s == 1, np.maximum(a, 1), a * (s > 0))
    d, p = a.sum(axis=1), (s > 0) / np.maximum(s, 1)
    graph = operators.polymer_graph(bins.obsp["contacts"], np.ones(n, bool))
    on_bins = {
        "polymer_modularity": a - gamma * p,
        "adjacency": a,
        "laplacian": a / np.sqrt(np.outer(d, d)),
    }
    if name in on_bins:
        return graph, on_bins[name]
    edges = [e for i, j in zip(graph.left, graph.right, strict=True) for e in ((i, j), (j, i))]
    assert sorted(edges) == list(zip(*a.nonzero(), strict=True))
    matrix = np.zeros((len(edges), len(edges)))
    for row, (i, j) in enumerate(edges):
        for column, (k, m) in enumerate(edges):
            walk = (a[k, m] - (j == k)) / (d[i] - 1) if i == m and d[i] > 1 else 0
            null = 1 / d.sum() if name == "newman_flow" else gamma * p[j, m] / (d[j] * d[m])
            matrix[row, column] = walk - a[k, m] * null
    return graph, matrix


@pytest.fixture(params=["binary", "weighted"])
def small(request):
    bins = st.datasets.simulate_polymer(40, mean_length=20, w_out=0.05)
    if request.param == "weighted":
        more = st.datasets.simulate_polymer(40, w_in=0.5, random_state=1).obsp["contacts"]
        bins.obsp["contacts"] = bins.obsp["contacts"] + more + sparse.eye(40, dtype=int)
    return bins


@pytest.mark.parametrize(
    "name", ["polymer_flow", "newman_flow", "polymer_modularity", "adjacency", "laplacian"]
)
def test_operator_equals_the_literal_matrix(small, name):
    graph, matrix = literal(small, name, 0.6)
    background = operators.background_product(operators.power_law(40, 1), graph.unmasked)
    operator = operators.linear_operator(graph, name, background, 0.6)
    np.testing.assert_allclose(operator @ np.eye(len(matrix)), matrix, rtol=0, atol=1e-10)

    st.hic.polymer_flow(small, operator=name, exponent=1, gamma=0.6)
    rank = -2 if name in ("adjacency", "laplacian") else -1
    expected = np.sort(np.linalg.eigvals(matrix).real)[rank]
    assert summary(small)["eigenvalue"] == pytest.approx(expected, abs=1e-5)


def test_the_spectrum_is_the_literal_matrix_s(small):
    exact = np.linalg.eigvals(literal(small, "polymer_flow", 0.6)[1])
    st.hic.polymer_flow(small, exponent=1, gamma=0.6, n_eigenvalues=12)
    stored = small.uns["polymer_flow"]["spectrum"]
    found = (stored["real"] + 1j * stored["imag"]).to_numpy()
    assert abs(found[:, None] - exact).min(axis=1).max() < 0.02
    outside = (exact.imag == 0) & (exact.real > 1.05 * summary(small)["bulk_radius"])
    assert stored["isolated"].sum() == outside.sum() > 0


def test_the_flow_beats_adjacency():
    bins = st.datasets.simulate_polymer(w_out=0.3)
    st.hic.polymer_flow(bins, exponent=1, gamma=0.58)
    assert summary(bins)["detected"]
    assert accuracy(bins) > 0.93
    assert accuracy(st.hic.polymer_flow(bins, operator="adjacency", copy=True)) < 0.8


def test_detects_nothing_without_compartments():
    bins = st.datasets.simulate_polymer(500, w_out=1)
    st.hic.polymer_flow(bins, exponent=1)
    assert not summary(bins)["detected"]


@pytest.mark.parametrize("gamma", [None, "modularity"])
def test_gamma_converges_to_the_logarithmic_mean(gamma):
    bins = st.datasets.simulate_polymer(w_out=0.1)
    st.hic.polymer_flow(bins, exponent=1, gamma=gamma)
    assert summary(bins)["gamma"] == pytest.approx(0.9 / np.log(10), abs=0.05)
    tried = bins.uns["polymer_flow"]["gamma"]["gamma"]
    assert (tried.iloc[0], tried.iloc[-1]) == (0.5, summary(bins)["gamma"])


def test_decay_from_the_cell_or_the_pool():
    cells = [st.datasets.simulate_polymer(w_out=1, random_state=seed) for seed in range(20)]
    pool = st.hic.from_matrix(
        sum(c.obsp["contacts"] for c in cells), chrom="chr1", resolution=200_000
    )
    errors = []
    for background in (None, pool):
        st.hic.polymer_flow(cells[0], operator="polymer_modularity", background=background, gamma=1)
        decay = cells[0].uns["polymer_flow"]["decay"]
        bands = np.split(1 / np.arange(1, 1000), decay["separation"].to_numpy()[1:] - 1)
        errors.append(np.abs(decay["probability"] / [band.mean() for band in bands] - 1).mean())
    assert errors[1] < errors[0] < 0.1
    with pytest.raises(ValueError, match="same bins"):
        st.hic.polymer_flow(cells[0], background=pool[:500])
    with pytest.raises(ValueError, match="one of them"):
        st.hic.polymer_flow(cells[0], background=pool, exponent=1)


def test_gaps_are_masked_and_a_track_only_sets_the_sign():
    bins = st.datasets.simulate_polymer(400)
    kept = sparse.diags((abs(np.arange(400) - 150) > 3).astype(int), dtype=int)
    bins.obsp["contacts"] = kept @ bins.obsp["contacts"] @ kept
    plain = st.hic.polymer_flow(bins, exponent=1, copy=True).obs
    assert np.flatnonzero(plain["polymer_flow"].isna()).tolist() == list(range(147, 154))
    assert set(plain["polymer_flow"].dropna()) == {"1", "2"}
    for side in "AB":
        bins.obs["track"] = (bins.obs["true_compartment"] == side).astype(float)
        st.hic.polymer_flow(bins, exponent=1, track="track")
        assert bins.obs["polymer_flow_score"].abs().equals(plain["polymer_flow_score"].abs())
        assert ((bins.obs["polymer_flow"] == "A") == bins.obs["track"]).mean() > 0.9


def test_same_result_from_threads():
    bins = st.datasets.simulate_polymer(300)

    def run(_):
        return st.hic.polymer_flow(bins, copy=True).obs

    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(run, range(2)):
            pd.testing.assert_frame_equal(found, run(0), check_exact=True)


@pytest.mark.parametrize(
    "options",
    [
        {"operator": "flow"},
        {"exponent": -1},
        {"gamma": "auto"},
        {"gamma": np.nan},
        {"n_eigenvalues": 0.5},
    ],
)
def test_bad_options(small, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        st.hic.polymer_flow(small, **options)


def test_too_many_edges_are_refused(small, monkeypatch):
    monkeypatch.setattr(flow_regions, "MAX_KRYLOV_ENTRIES", 1000)
    with pytest.raises(ValueError, match=r"st\.hic\.compartments"):
        st.hic.polymer_flow(small)


@pytest.mark.parametrize(("w_in", "w_out", "exponent"), [(1, 0.2, 1), (0.3, 0.9, 0.5)])
def test_simulated_contacts_follow_the_model(w_in, w_out, exponent):
    bins = st.datasets.simulate_polymer(
        1500, w_in=w_in, w_out=w_out, exponent=exponent, mean_length=30
    )
    contacts, side = (
        bins.obsp["contacts"].toarray(),
        bins.obs["true_compartment"].cat.codes.to_numpy(),
    )
    s, alike = abs(np.subtract(*np.indices(contacts.shape))), np.equal.outer(side, side)
    assert contacts.max() == 1
    assert contacts.trace() == 0
    assert 1500 / np.count_nonzero(np.diff(side)) == pytest.approx(30, rel=0.15)
    for pairs, w in ((alike, w_in), (~alike, w_out)):
        for band in ((s > 0) & (s < 20), s >= 20):
            expected = w * np.sum(s[pairs & band] ** -float(exponent)) / 2
            assert abs(contacts[pairs & band].sum() / 2 - expected) < 4 * expected**0.5


def test_simulator_options():
    active = np.arange(50) < 20
    one, same, other = (
        st.datasets.simulate_polymer(active=active, random_state=k) for k in (1, 1, 2)
    )
    np.testing.assert_array_equal(one.obs["true_compartment"] == "A", active)
    assert (one.obsp["contacts"] != same.obsp["contacts"]).nnz == 0
    assert (one.obsp["contacts"] != other.obsp["contacts"]).nnz > 0
    assert st.datasets.simulate_polymer(w_in=0, w_out=0).obsp["contacts"].nnz == 0
    with pytest.raises(ValueError, match="limit"):
        st.datasets.simulate_polymer(100_000, exponent=0)
    with pytest.raises(ValueError, match="chances"):
        st.datasets.simulate_polymer(w_out=2)


def test_a_score_on_a_few_bins_is_not_a_split():
    counts = st.datasets.simulate_polymer(w_out=1).obsp["contacts"].toarray()
    counts[500:508, 500:508] += 20
    bins = st.hic.from_matrix(counts)
    st.hic.polymer_flow(bins, exponent=1, gamma=0.8)
    assert 0.1 < np.mean(bins.obs["polymer_flow_score"] > 0) < 0.9
    row = bins.uns["polymer_flow"]["summary"].iloc[0]
    assert row["eigenvalue"] > 1.05 * row["bulk_radius"]
    assert not row["detected"]
