"""The report's data, and its page in a real browser."""

import json
import re
import shutil

import anndata as ad
import dask.array as da
import mudata
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from trees import five_types

import sc_topo as st
from sc_topo.pl import _report_data

MARKUP = "</script><img src=x onerror='document.title=1'> & $data"
#: Without these, Chromium calls home.
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def study():
    """Five types in six samples. Type "4" has nearly vanished from the three ill ones."""
    adata = five_types()
    sample = np.arange(adata.n_obs) % 6
    sample[-57:] %= 3
    adata.obs["sample"] = [f"s{number}" for number in sample]
    adata.obs["state"] = np.where(sample < 3, "healthy", "ill")
    st.tl.abundance(adata, "sample", "state")
    return adata


def data_of(adata, folder, **options):
    st.pl.report(adata, folder / "report.html", **options)
    page = (folder / "report.html").read_text("utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_the_figures_are_those_of_the_tables(tmp_path):
    adata = study()
    data = data_of(adata, tmp_path)
    assert "tec_u_markers" not in adata.uns
    table = st.tl.abundance(adata, "sample", "state")
    nodes = pd.DataFrame(data["nodes"]).set_index("node").loc[table.index]
    for column in ("n_cells", "support", "dominance", "log2_fold_change", "pval_adj"):
        np.testing.assert_allclose(nodes[column], table[column], atol=1e-9)
    assert data["samples"] == [[f"s{n}", "healthy" if n < 3 else "ill"] for n in range(6)]
    counts = pd.crosstab(adata.obs["tec_u"], adata.obs["sample"]).to_numpy().tolist()
    assert [leaf["counts"] for leaf in data["nodes"][:5]] == counts
    assert [leaf["markers"][0][0] for leaf in data["nodes"][:4]] == [
        f"gene{n}" for n in (2, 3, 4, 5)
    ]


def test_large_clusters_are_thinned_and_small_ones_drawn_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(_report_data, "MAX_POINTS", 410)
    leaves = data_of(five_types(), tmp_path, markers=False)["nodes"][:5]
    assert [len(leaf["xs"]) for leaf in leaves] == [90, 90, 90, 80, 60]


def test_the_map_is_the_umap_and_cells_without_a_place_are_left_out(tmp_path):
    adata = five_types()
    adata.obsm["X_umap"] = np.outer(adata.obs["tec_u"].cat.codes, [1.0, 0.5])
    adata.obsm["X_umap"][0] = np.nan
    data = data_of(adata, tmp_path)
    assert (data["basis"], data["n_drawn"]) == ("X_umap", adata.n_obs - 1)
    assert [(leaf["xs"][0], leaf["ys"][0]) for leaf in data["nodes"][:2]] == [(0, 0), (1000, 500)]
    assert data_of(adata, tmp_path, basis="pca")["basis"] == "X_pca"


def test_cells_on_disk_give_the_same_page(tmp_path):
    adata = study()
    adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    backed.obsm["X_pca"] = da.from_array(backed.obsm["X_pca"], (100, 10))
    assert data_of(backed, tmp_path) == data_of(adata, tmp_path)


def test_a_lazy_object_gives_the_same_page(tmp_path):
    adata = study()
    adata.write_zarr(tmp_path / "cells.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "cells.zarr")
    assert data_of(lazy, tmp_path) == data_of(adata, tmp_path)


def test_a_mudata_takes_genes_and_map_from_its_rna(tmp_path):
    adata = study()
    rna = ad.AnnData(adata.X, var=adata.var, obsm={"X_umap": adata.obsm["X_pca"][:, :2]})
    protein = ad.AnnData(np.ones((adata.n_obs, 2)), var=pd.DataFrame(index=["CD4", "CD8"]))
    mdata = mudata.MuData({"protein": protein, "rna": rna[:9:-1].copy()})
    mdata.obs[list(adata.obs)], mdata.uns = adata.obs, adata.uns
    st.tl.abundance(mdata, "sample", "state")
    data = data_of(mdata, tmp_path)
    assert (data["basis"], data["n_drawn"]) == ("rna:X_umap", adata.n_obs - 10)
    assert min(data["nodes"][0]["xs"]) > max(data["nodes"][2]["xs"])
    assert data["nodes"][0]["markers"][0][0] == "gene2"


def test_a_test_of_other_cells_is_not_shown(tmp_path, capsys):
    data = data_of(study()[1:].copy(), tmp_path)
    assert "pval_adj" not in data["nodes"][0]
    assert len(data["samples"]) == 6
    assert "st.tl.abundance" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("old.html", {"basis": "umap"}, KeyError),
        ("old.html", {"sample_key": "donor"}, KeyError),
        ("old.h5ad", {}, ValueError),
    ],
)
def test_a_mistake_leaves_the_earlier_file(tmp_path, name, options, error):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(error):
        st.pl.report(five_types(), tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (path := next(found, None)) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a report offline, and fail on any error in it or any request for another file."""
    page, faults, path = browser.new_page(offline=True), [], tmp_path / "report.html"
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_report(adata, **options):
        st.pl.report(adata, path, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def click(page, adata, label):
    """Click a cluster, or with a leading ^ the node above it."""
    table = st.get.hierarchy(adata).reset_index().set_index("cluster")
    node = table.loc[label.lstrip("^"), "parent" if label.startswith("^") else "node"]
    page.locator(f'[data-node="{node}"] .mark').click()


def colors_on_map(page, adata):
    """Return which clusters' colours are on the canvas."""
    found = page.evaluate("""() => {
        const map = document.getElementById("map");
        const pixels = map.getContext("2d").getImageData(0, 0, map.width, map.height).data;
        return [...new Set(new Uint32Array(pixels.buffer))];
    }""")
    drawn = {"#" + value.to_bytes(4, "little").hex() for value in found}
    return [f"{color}ff" in drawn for color in adata.uns["tec_u_colors"]]


@pytest.mark.browser
def test_choosing_and_folding_a_node_changes_the_map_and_the_details(open_report):
    page = open_report(adata := study())
    tips = page.locator("#tree .title")
    expect(tips).to_have_count(5)
    assert all(colors_on_map(page, adata))

    click(page, adata, "^0")
    expect(page.locator("#facts")).to_contain_text("290")
    expect(page.locator("#facts")).to_contain_text("Support")
    assert colors_on_map(page, adata) == [True, True, False, False, False]
    click(page, adata, "^0")
    expect(tips).to_have_count(4)
    assert colors_on_map(page, adata) == [True, False, False, False, False]
    page.keyboard.press("Enter")
    expect(tips).to_have_count(5)

    click(page, adata, "4")
    expect(page.locator("#facts")).to_contain_text("less in ill than in healthy")
    expect(page.locator("#tree text", has_text="▼")).to_have_count(1)
    expect(page.locator("#samples td:nth-child(2)")).to_have_text(["19", "19", "20", "1", "1", "0"])
    click(page, adata, "2")
    expect(page.locator("#markers td").first).to_have_text("gene4")
    page.locator("#groups").fill("1")
    expect(tips).to_have_text(["All cells"])


@pytest.mark.browser
def test_a_click_on_the_map_chooses_that_cluster(open_report):
    adata = five_types()
    adata.obsm["X_umap"] = np.array([[0, 0], [2, 0], [0, 2], [1, 1], [2, 2]])[
        adata.obs["tec_u"].cat.codes
    ]
    page = open_report(adata)
    page.locator("#map").click()
    expect(page.locator("#heading")).to_have_text("Cluster 3")


@pytest.mark.browser
def test_names_that_are_saved_on_the_page_name_the_tree(open_report, tmp_path):
    page = open_report(adata := five_types())
    expect(page.locator("#save")).to_be_disabled()
    names = {"^0": 'Lymphoid, "γδ"', "4": "NA", "2": MARKUP}
    for label, text in names.items():
        click(page, adata, label)
        page.locator("#name").fill(text)
    with page.expect_download() as download:
        page.locator("#save").click()
    assert download.value.suggested_filename == "report_names.csv"
    download.value.save_as(tmp_path / "names.csv")
    st.tl.name(adata, tmp_path / "names.csv")
    assert list(adata.obs["tec_u"].cat.categories) == ["0", "1", MARKUP, "3", "NA"]
    assert names["^0"] in st.get.hierarchy(adata)["name"].tolist()


@pytest.mark.browser
def test_text_stays_text(open_report):
    adata = five_types()
    adata.var_names = [f"{MARKUP}{number}" for number in range(adata.n_vars)]
    adata.obs["sample"] = np.where(np.arange(adata.n_obs) % 2, MARKUP, "<!--<script>")
    st.tl.name(adata, {"0": MARKUP})
    page = open_report(adata, title=MARKUP, sample_key="sample")
    click(page, adata, MARKUP)
    for place in ("h1", "#heading", "#markers", "#samples"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert (page.title(), page.locator("img").count()) == (MARKUP, 0)


@pytest.mark.browser
def test_one_cluster_without_genes_or_a_map_opens(open_report):
    adata = five_types()
    st.tl.cut(adata, 1)
    page = open_report(ad.AnnData(obs=adata.obs, uns=adata.uns), groupby="tec_u_k1")
    expect(page.locator("#summary")).to_have_text("530 cells in 1 cluster")
    expect(page.locator("#map")).to_be_hidden()
