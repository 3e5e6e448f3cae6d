"""The tree as one HTML page."""

import html
import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template

from anndata import AnnData

from sc_topo._cells.clusters import load_clusters
from sc_topo._io.atomic import atomic_path
from sc_topo.pl._report_data import page_data

MAX_CLUSTERS = 2000


def report(
    adata: AnnData,
    path: str | os.PathLike[str],
    *,
    title: str = "Cell hierarchy",
    basis: str | None = None,
    sample_key: str | None = None,
    markers: bool = True,
    key: str = "tec_u",
    groupby: str | None = None,
) -> None:
    """Write an HTML page on which a colleague can explore the tree and name its nodes.

    The page is one file and works offline. It links the tree to a map of the cells, and shows each
    node's markers, samples and support, with the results of :func:`~sc_topo.tl.stability` and
    :func:`~sc_topo.tl.abundance` if you have run them. Names that are typed there are saved as a
    file for :func:`~sc_topo.tl.name`. See :doc:`/report`.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run. Nothing is written to it.
    path
        The file to write, which ends in `.html`.
    title
        The page's heading.
    basis
        The `obsm` entry whose first two columns are the map, such as `"umap"`. By default it is the
        UMAP, else the t-SNE, else the embedding that was clustered. In a MuData it may also be a
        modality's, such as `"rna:X_umap"`.
    sample_key
        The `obs` column that names the samples. By default it is the one that `abundance` used.
    markers
        Whether to show marker genes. They are those of :func:`~sc_topo.tl.split_markers`, and if
        that has not run they are ranked with its defaults.
    key, groupby
        As in :func:`~sc_topo.get.hierarchy`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> st.pl.report(adata, "report.html", title="Blood cells")
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so its name must end in .html; got {path}.")
    clusters = load_clusters(adata, key, groupby)[1]
    if len(clusters.names) > MAX_CLUSTERS:
        raise ValueError(
            f"A report holds up to {MAX_CLUSTERS:,} clusters, and obs[{clusters.column!r}] has "
            f"{len(clusters.names):,}. Pass a coarser level as groupby."
        )
    with atomic_path(path) as scratch:
        data = page_data(adata, key, clusters, basis, sample_key, markers)
        data["names_file"] = f"{Path(path).stem}_names.csv"
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        page = Template(_part("page.html")).substitute(
            title=html.escape(str(title)),
            style=_part("page.css"),
            script=_part("page.js"),
            data=text.replace("<", "\\u003c"),  # so that no label can end the script element
        )
        scratch.write_text(page, "utf-8")


def _part(name: str) -> str:
    return files("sc_topo.pl").joinpath("_report_page", name).read_text("utf-8")
