"""Every format gives the same bin table, whatever part of it is asked for."""

import gzip
import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import anndata as ad
import cooler
import h5py
import numpy as np
import pandas as pd
import pytest
from hic_files import (
    BINS,
    SIZE,
    cis,
    counts,
    dense,
    pairs_header,
    pixels,
    places,
    read_pairs,
    tabbed,
    write_cooler,
    write_juicer,
)
from scipy import sparse

import sc_topo as st
from sc_topo._genome.bins import Region, max_distance, regions, require_far_contacts
from sc_topo.core import pixel_sum

MATRIX = counts(len(BINS))
CIS = cis(MATRIX)
NAMES = [f"{chrom}:{start}-{end}" for chrom, start, end in places(BINS)]
FORMATS = ["cool", "square", "mcool", "uri", "scool", "hic", "hicpro", "pairs", "joined", "dense"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The path and the options that read each format."""
    folder = tmp_path_factory.mktemp("maps")
    write_cooler(folder / "map.cool", MATRIX, assembly="toy1")
    rows, columns = np.nonzero(MATRIX)
    both = pd.DataFrame({"bin1_id": rows, "bin2_id": columns, "count": MATRIX[rows, columns]})
    cooler.create_cooler(str(folder / "square.cool"), BINS, both, symmetric_upper=False)
    cooler.zoomify_cooler(str(folder / "map.cool"), str(folder / "map.mcool"), [SIZE, 20_000], 999)
    cells = {"a": pixels(MATRIX // 2), "b": pixels(MATRIX - MATRIX // 2)}
    cooler.create_scool(str(folder / "map.scool"), BINS, cells)
    write_juicer(folder / "map.hic", MATRIX)
    (folder / "map.bed").write_text(tabbed(BINS.assign(id=BINS.index + 4427)))
    (folder / "map.matrix").write_text(tabbed(pixels(MATRIX) + np.array([4427, 4427, 0])))
    pairs = pairs_header() + tabbed(read_pairs(MATRIX))
    (folder / "map.pairs.gz").write_bytes(gzip.compress(pairs.encode()))
    joined = cooler.Cooler(str(folder / "map.cool")).pixels(join=True)[:]
    (folder / "map.bg2").write_text(tabbed(joined))
    pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(folder / "map.csv")
    return {
        "cool": (folder / "map.cool", {}),
        "square": (folder / "square.cool", {}),
        "mcool": (folder / "map.mcool", {"resolution": SIZE}),
        "uri": (f"{folder}/map.mcool::resolutions/{SIZE}", {}),
        "scool": (folder / "map.scool", {}),
        "hic": (folder / "map.hic", {}),
        "hicpro": (folder / "map.matrix", {"bins": folder / "map.bed"}),
        "pairs": (folder / "map.pairs.gz", {"resolution": SIZE}),
        "joined": (folder / "map.bg2", {}),
        "dense": (folder / "map.csv", {}),
    }


@pytest.fixture(params=FORMATS)
def read(request, files, monkeypatch):
    """Read one format, in pieces so small that every seam between them is crossed."""
    monkeypatch.setattr("sc_topo._io.cool.CHUNK", 50)
    monkeypatch.setattr("sc_topo._io.stored.CHUNK", 50)
    monkeypatch.setattr("sc_topo._io.juicer._STRIP", 3)
    monkeypatch.setattr("sc_topo._io.juicer._STRIP_PIXELS", 10)
    monkeypatch.setattr("sc_topo._io.text.BLOCK_SIZE", 2000)
    monkeypatch.setattr(pixel_sum, "_MERGE_AT", 60)
    path, options = files[request.param]
    return lambda **more: st.hic.read(path, **options | more)


def test_whole_file(read):
    bins = read()
    assert places(bins.obs) == places(BINS)
    assert bins.obs_names.tolist() == NAMES
    np.testing.assert_array_equal(dense(bins), CIS)
    contacts = bins.obsp["contacts"]
    assert contacts.dtype == np.int32
    np.testing.assert_array_equal(contacts.indices, sparse.csr_matrix(CIS).indices)
    assert bins.uns["hic"]["placed"]
    assert bins.uns["hic"]["resolution"] == SIZE


def test_regions_and_band(read):
    bins = read(regions=["X", ("chr1", 120_000, 150_000), "1:15,000-60,000"], max_distance=30_000)
    keep = np.r_[1:6, 12:15, 32:39]
    start = BINS["start"].to_numpy()
    band = CIS * (abs(start[:, None] - start) <= 30_000)
    assert places(bins.obs) == places(BINS.iloc[keep])
    np.testing.assert_array_equal(dense(bins), band[np.ix_(keep, keep)])
    found = [(each.name, each.first, each.stop) for each in regions(bins)]
    assert found == [("chr1:15000-60000", 0, 5), ("chr1:120000-150000", 5, 8), ("chrX", 8, 15)]
    with pytest.raises(ValueError, match="max_distance=30,000"):
        require_far_contacts(bins, "This")


@pytest.fixture(scope="module")
def coarse(files, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("coarse") / "map.cool")
    cooler.coarsen_cooler(str(files["cool"][0]), path, 3, 999)
    return cooler.Cooler(path).bins()[:], cooler.Cooler(path).matrix(balance=False)[:]


def test_merged_bins_are_those_of_cooler(read, coarse):
    table, matrix = coarse
    bins = read(resolution=30_000)
    assert places(bins.obs) == places(table)
    np.testing.assert_array_equal(dense(bins), cis(matrix, table["chrom"]))
    part = read(resolution=30_000, regions="chr1:40000-160000", max_distance=60_000)
    np.testing.assert_array_equal(dense(part), np.triu(np.tril(matrix[1:6, 1:6], 2), -2))


def test_a_missing_chromosome_lists_the_others(read):
    with pytest.raises(ValueError, match=r"no chromosome chr7\. There are chr1, chr2, chrX"):
        read(regions="chr7")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("mcool", {}, "map.mcool: Choose a resolution. The file has 10000, 20000"),
        ("mcool", {"resolution": 15_000}, "no resolution 15000. The file has 10000, 20000"),
        ("hic", {"resolution": 5_000}, "The file has 10000"),
        ("cool", {"resolution": 0.5}, "whole number"),
        ("cool", {"regions": "chr2:5M-6M"}, "outside the map, which has chr2:0-120000"),
        ("cool", {"regions": ["chr1:0-50k", "chr1:40k-90k"]}, "overlap"),
        ("cool", {"regions": "chr1:9-2"}, "Cannot read the region"),
        ("cool", {"regions": []}, "regions is empty"),
        ("cool", {"max_distance": 100}, "less than one bin"),
        ("cool", {"cell": "a"}, "single map"),
        ("cool", {"chrom": "chr1", "start": 5}, "own coordinates"),
        ("cool", {"weight": "KR"}, "no weights named 'KR'"),
        ("cool", {"bins": "map.bed"}, "HiC-Pro"),
        ("scool", {"cell": "c"}, "no cell c. There are a, b"),
        ("scool", {"cell": []}, "no cells"),
        ("hicpro", {}, "needs its table of bins"),
        ("hicpro", {"bins": BINS.assign(id=BINS.index)}, "not among the bins"),
        ("pairs", {}, "Give the bin size"),
    ],
)
def test_refusals(files, kind, options, message):
    with pytest.raises(ValueError, match=message):
        st.hic.read(files[kind][0], **options)


def test_a_wrong_uri_lists_the_coolers(files):
    with pytest.raises(ValueError, match="/resolutions/10000, /resolutions/20000"):
        st.hic.read(f"{files['mcool'][0]}::resolutions/7")


@pytest.mark.parametrize("kind", ["cool", "mcool", "hic", "pairs", "dense"])
@pytest.mark.parametrize("share", [0.0, 0.3, 0.8])
def test_truncated_files(files, tmp_path, kind, share):
    path, options = files[kind]
    data = path.read_bytes()
    (tmp_path / path.name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(ValueError, match=rf"{path.name}: .*(truncated|no contacts)"):
        st.hic.read(tmp_path / path.name, **options)


def test_cells(files):
    path = files["scool"][0]
    np.testing.assert_array_equal(dense(st.hic.read(path, cell="a")), CIS // 2)
    np.testing.assert_array_equal(dense(st.hic.read(f"{path}::/cells/b")), CIS - CIS // 2)
    np.testing.assert_array_equal(dense(st.hic.read(path, cell=["/cells/b", "a", "a"])), CIS)


def test_one_cell_is_read_without_listing_the_others(files, monkeypatch):
    listed, iterate = [], h5py.Group.__iter__
    monkeypatch.setattr(h5py.Group, "__iter__", lambda g: listed.append(g.name) or iterate(g))
    st.hic.read(files["scool"][0], cell="a")
    assert "/cells" not in listed


def test_weights(tmp_path):
    factor = np.linspace(0.5, 2, len(BINS))
    factor[3] = np.nan
    failed = np.where(BINS["chrom"] == "chr2", np.nan, factor)
    juicer = write_cooler(tmp_path / "a.cool", MATRIX, BINS.assign(KR=failed, VC=4.0))
    expected = np.where(BINS["chrom"] == "chr2", 0.25, 1 / factor)
    np.testing.assert_allclose(st.hic.read(juicer).obs["weight"], expected)
    assert (st.hic.read(juicer, weight="VC").obs["weight"] == 0.25).all()
    own = write_cooler(tmp_path / "b.cool", MATRIX, BINS.assign(weight=factor, KR=2.0))
    np.testing.assert_allclose(st.hic.read(own, regions="chr2").obs["weight"], factor[20:32])
    assert "weight" not in st.hic.read(own, weight=None).obs
    assert "weight" not in st.hic.read(own, resolution=2 * SIZE).obs


def test_variable_bins(tmp_path):
    edges = np.array([0, 5, 30, 32, 90, 100])
    table = pd.DataFrame({"chrom": "chr1", "start": edges[:-1], "end": edges[1:]})
    path = write_cooler(tmp_path / "map.cool", counts(5), table)
    bins = st.hic.read(path, max_distance=27)
    near = abs(edges[:-1, None] - edges[:-1]) <= 27
    np.testing.assert_array_equal(dense(bins), counts(5) * near)
    assert "resolution" not in bins.uns["hic"]
    with pytest.raises(ValueError, match="vary in size"):
        st.hic.read(path, resolution=50)


def test_negative_counts(tmp_path):
    with pytest.raises(ValueError, match=r"map\.cool: There are negative counts"):
        st.hic.read(write_cooler(tmp_path / "map.cool", MATRIX - 1.5))


def test_sums_past_32_bits(tmp_path):
    path = write_cooler(tmp_path / "map.cool", np.full((len(BINS),) * 2, 2**30, np.int32))
    assert dense(st.hic.read(path, resolution=2 * SIZE))[0, :2].tolist() == [3 * 2**30, 4 * 2**30]


def test_thousands_of_contigs(tmp_path):
    table = cooler.binnify(pd.Series(2 * SIZE, [f"contig:{n}" for n in range(2000)]), SIZE)
    rows = np.arange(len(table) - 1)
    neighbours = pd.DataFrame({"bin1_id": rows, "bin2_id": rows + 1, "count": 1})
    cooler.create_cooler(str(tmp_path / "map.cool"), table, neighbours)
    bins = st.hic.read(tmp_path / "map.cool")
    assert bins.obsp["contacts"].nnz == 4000
    assert len(regions(bins)) == 2000
    assert st.hic.read(tmp_path / "map.cool", regions="contig:7").n_obs == 2


def test_memory_follows_the_band(tmp_path, monkeypatch):
    monkeypatch.setattr("sc_topo._io.cool.CHUNK", 5000)
    table = cooler.binnify(pd.Series({"chr1": 800_000}), 1000)
    path = write_cooler(tmp_path / "map.cool", np.ones((800, 800), int), table)
    peaks = []
    for limit in (5000, 5000, None):  # the first call may compile
        tracemalloc.start()
        st.hic.read(path, max_distance=limit)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[2] / 8


@pytest.mark.parametrize("seed", range(20))
def test_pixel_sum_against_a_dense_sum(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(pixel_sum, "_MERGE_AT", 10)
    monkeypatch.setattr(pixel_sum, "_SLAB", 25)
    target = np.arange(24) // rng.integers(1, 3)
    size = target[-1] + 1
    target[rng.random(24) < 0.2] = -1
    reach = np.minimum(np.arange(size) + rng.integers(1, 30), size)
    total, expected = pixel_sum.PixelSum(target, reach), np.zeros((size, size))
    keys = rng.choice(np.flatnonzero(np.triu(np.ones((24, 24)))), 150, replace=seed % 2 == 1)
    parts = np.array_split(np.sort(keys), 6)
    for index in rng.permutation(6) if seed % 3 == 0 else range(6):
        rows, columns = divmod(parts[index], 24)
        values = rng.integers(0, 5, len(rows)).astype(np.int32 if index % 4 else np.float64)
        total.add(rows, columns, values)
        for row, column, value in zip(target[rows], target[columns], values, strict=True):
            if row >= 0 and 0 <= column < reach[row]:
                expected[row, column] += value
    found, expected = total.symmetric(), sparse.csr_matrix(expected + np.triu(expected, 1).T)
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def _total(source):
    return int(st.hic.read(source[0], **source[1]).obsp["contacts"].sum())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks(files):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(_total, files.values())) == {CIS.sum()}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert set(pool.map_async(_total, files.values()).get(60)) == {CIS.sum()}


@pytest.mark.filterwarnings("ignore:.*zarr")
def test_slots_survive_h5ad_and_zarr(files, tmp_path):
    view = pd.DataFrame({"chrom": "1", "start": [0, 95_000], "end": [95_000, 1e6]})
    bins = st.hic.read(files["cool"][0], regions=view.assign(name=["p", "q"]), max_distance=50_000)
    expected = [Region("p", "chr1", 0, 10), Region("q", "chr1", 10, 20)]
    bins.write_h5ad(tmp_path / "bins.h5ad")
    bins.write_zarr(tmp_path / "bins.zarr")
    for again in (ad.read_h5ad(tmp_path / "bins.h5ad"), ad.read_zarr(tmp_path / "bins.zarr")):
        np.testing.assert_array_equal(dense(again), dense(bins))
        assert regions(again) == expected
        assert (max_distance(again), again.uns["hic"]["assembly"]) == (50_000, "toy1")


def test_published_files_of_one_map_agree(shared_data):
    folder = shared_data / "hic" / "formats"
    options = {"resolution": 500_000, "regions": "chr18:0-10M"}
    first = st.hic.read(folder / "liver_18_10M.hic", **options)
    converted = st.hic.read(folder / "liver_18_10M.mcool", **options)
    hicpro = folder / "liver_18_10M_500000.matrix"
    np.testing.assert_array_equal(dense(converted), dense(first))
    np.testing.assert_array_equal(
        dense(st.hic.read(hicpro, bins=hicpro.with_suffix(".bed"), **options)), dense(first)
    )
    np.testing.assert_allclose(converted.obs["weight"], first.obs["weight"])


def test_a_damaged_chunk_of_pixels(tmp_path):
    path = write_cooler(tmp_path / "a.cool", MATRIX)
    with h5py.File(path, "r+") as file:
        file["pixels/count"].id.write_direct_chunk((0,), b"rubbish")
    with pytest.raises(ValueError, match=r"a\.cool: The file is truncated or damaged"):
        st.hic.read(path)


def test_threads_read_one_cooler_alike(tmp_path):
    path = write_cooler(tmp_path / "a.cool", MATRIX)
    with ThreadPoolExecutor(4) as pool:
        totals = set(pool.map(lambda _: st.hic.read(path).obsp["contacts"].sum(), range(100)))
    assert totals == {st.hic.read(path).obsp["contacts"].sum()}
