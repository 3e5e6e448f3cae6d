"""Tables of expression in text, which may have their cells in rows or in columns."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._io.text import TOTAL, as_floats, kind, open_table
from sc_topo._logging import listing

# What a column of names is called, and what such names look like.
_CELLS = r"(cell|barcode|spot|obs)s?[ _.]?(id|name|barcode)?s?"
_GENES = r"(gene|feature|symbol|ensembl|entrez|var)s?[ _.]?(id|name|symbol)?s?"
_IDS = rf"{_CELLS}|{_GENES}|sample[ _.]?(id|name)?|id|index|name|unnamed: 0|"
_CELL = r".*[ACGT]{12}.*|cell[ _.-]?\d+"
_GENE = (
    r"ENS[A-Z]*G\d{6}.*|FBgn\d+|WBGene\d+|AT\dG\d{5}|gene[ _.-]?\d+|MT[-.](ND|CO|ATP)\d"
    r"|RP[LS]\d\d?|CD\d+[A-G]?|ACTB|GAPDH|MALAT1|B2M|LYZ|NKG7|MS4A1"
)
# Numbers that describe a row, be it a gene or a cell; and those that describe a cell.
_OF_ROWS = rf"{_IDS}|.*[ _.]id|chr|chrom|length|start|end"
_OF_CELLS = (
    r"sample|area|volume|fov|age|sex|time|batch|donor|patient|plate|replicate|condition|label|class"
    r"|(leiden|louvain|pct|percent|n[ _.]?(count|feature|gene|umi)s?)([ _.].*)?|cluster"
    r"|.*[ _.](clusters?|counts?|area|score)"
)
_COORDINATES = r"(.+[ _.])?[xyz]|[xyz][ _.].+|(umap|t-?sne)[ _.]?\d|(array|pxl)_(row|col).*"


def read_expression_table(
    path: Path,
    cells: str | None,
    names: str | None,
    annotations: Sequence[str] | None,
    say: Callable[[str], object],
) -> AnnData:
    """Read a table as cells by features, and `say` which of its columns served for what.

    `cells` is "rows" or "columns", `names` the column that names the rows, and `annotations` the
    columns or rows of numbers that are not expression. Each is told from the names if `None`.
    """
    table = open_table(path, free_names=True)
    if not table.header and len(table.sample) > 1 and _is(_IDS, table.sample[0][0]):
        table = table.under_first_row()
    if not table.sample or table.slope:
        raise ValueError("There are no rows of plain numbers that are all of one length.")
    titles = table.header or [str(index + 1) for index in range(table.width)]
    for title in (title for title in titles[1:] if re.fullmatch(TOTAL, title)):
        raise ValueError(f"{title!r} is neither a cell nor a gene. Remove that column.")
    chosen = {*(annotations or ()), names, "", "Unnamed: 0"}
    if annotations is None:
        chosen |= {title for title in titles if _is(_OF_ROWS, title)}
        chosen |= {titles[0]} & {"X"} if "Y" not in titles else set()  # R's name for row names
        if len(table.sample) > 4 and (np.diff(as_floats(table.columns[0])) == 1).all():
            chosen.add(titles[0])  # it numbers the rows
    labels = [i for i in table.used if titles[i] in chosen or not table.numeric[i]]
    numbers = sorted(set(table.used) - set(labels))
    values, texts, _ = table.matrix(labels)
    rows = pd.DataFrame(texts, columns=[_key(titles, index) for index in labels], dtype=object)
    naming = _naming_column(rows, [titles[index] for index in labels], names)
    rows.index = rows.pop(naming).to_numpy() if naming else rows.index.astype(str)
    for key in {_key(titles, index) for index in labels if table.numeric[index]} - {naming}:
        with suppress(ValueError):
            rows[key] = pd.to_numeric(rows[key].str.replace(table.decimal, "."))
    across = [titles[i] if table.header else str(k) for k, i in enumerate(numbers)]
    adata = AnnData(values[:, numbers], rows, pd.DataFrame(index=across))
    if unknown := set(annotations or ()) - {*titles, *rows.index.tolist()}:
        raise ValueError(f"--annotations names {listing(unknown)}, which the table lacks.")
    down = [name for row in texts for name in row[:2]]
    if (cells or _cell_axis([naming, titles[table.used[0]]], down, titles)) == "columns":
        adata = AnnData(adata.X.T.tocsr(), adata.var, adata.obs)
    given = annotations and [name for name in annotations if name not in titles]
    if (described := adata.var_names.isin(_annotations(adata.var_names.tolist(), given))).any():
        keys = [name.replace("/", "_") for name in adata.var_names[described]]
        obs = adata.obs.assign(**dict(zip(keys, adata.X[:, described].T.toarray(), strict=True)))
        adata = AnnData(adata.X[:, ~described], obs, adata.var[~described])
    _check_numbers(adata, is_settled=annotations is not None)
    if (adata.X.data.astype(np.float32) == adata.X.data).all():
        adata.X = adata.X.astype(np.float32)
    say(
        f"Read {adata.n_obs:,} cells and {adata.n_vars:,} features: {listing(adata.var_names, 3)}. "
        f"The rows' names (--names): {naming or 'none'}. "
        f"Not expression (--annotations): {listing([*adata.obs, *adata.var]) or 'none'}."
    )
    return adata


def _is(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, name, re.IGNORECASE) is not None


def _annotations(features: list[str], given: Sequence[str] | None) -> list[str]:
    """Return the features that only describe the cells."""
    if given is not None:
        return list(given)
    described, places = ([f for f in features if _is(p, f)] for p in (_OF_CELLS, _COORDINATES))
    if len(places) == 1:  # y alone is a gene of the fly
        places = []
    # Coordinates or scores are the data if there is nothing else.
    return next((each for each in (described + places, described) if {*each} != {*features}), [])


def _naming_column(rows: pd.DataFrame, titles: list[str], wanted: str | None) -> str:
    """Return the column that names the rows, "" if none does: the wanted one, or the likeliest."""
    if wanted is not None and wanted not in titles:
        raise ValueError(f"--names is {wanted}, but the table has no such column.")
    merits = {"": (False, False, True, True)}
    for title, (key, column) in zip(titles, rows.items(), strict=True):
        is_text = kind(column.iloc[0]) < 0
        is_own = column.nunique() > len(column) / 2 and (is_text or _is(f"{_IDS}|x|1", title))
        is_telling = _is(f"{_CELLS}|{_GENES}", title) or _are(_CELL, column)
        merits[key] = title == wanted, is_own, is_telling, is_text
    return max(merits, key=merits.__getitem__)


def _key(titles: list[str], index: int) -> str:
    title = titles[index].replace("/", "_")
    return (
        title
        if title.strip("_") not in ("", "index") and titles.count(titles[index]) == 1
        else f"column_{index + 1}"
    )


def _check_numbers(adata: AnnData, *, is_settled: bool) -> None:
    values, count = adata.X, adata.n_vars
    if not count:
        raise ValueError("No numbers are left as expression. List the others with --annotations.")
    for k in np.flatnonzero(~np.isfinite(values.data))[:1]:
        raise ValueError(
            f"Cell {adata.obs_names[values.indptr.searchsorted(k, 'right') - 1]} has a missing or "
            f"infinite value for {adata.var_names[values.indices[k]]}. Write 0 for no counts."
        )
    # A few fractions or negative numbers among counts are no genes, and nor is the sum of them all.
    odd = np.bincount(values.indices[(values.data % 1 != 0) | (values.data < 0)], None, count) > 0
    sums = np.ravel(values.sum(axis=0))
    odd = (odd & (odd.sum() <= min(10, count / 10))) | ((2 * sums == sums.sum()) & (sums > 0))
    if odd.any() and count >= 10 and not is_settled:
        known = [*adata.obs.select_dtypes("number"), *adata.var.select_dtypes("number")]
        raise ValueError(
            f"{listing(adata.var_names[odd])} may not be expression, as the rest are counts. List "
            f"all such numbers, as in --annotations '{','.join([*known, *adata.var_names[odd]])}', "
            "and leave out any that is a gene."
        )


def _cell_axis(corners: list[str], names: list[str], titles: list[str]) -> str:
    """Tell from the names where the cells are. The table's shape says nothing, and is not used."""
    in_rows = (
        any(_is(f"{_CELLS}|sample.*", each) for each in corners)
        or _are(_CELL, names)
        or _has_genes(titles)
    )
    in_columns = (
        any(_is(_GENES, each) for each in corners) or _are(_CELL, titles) or _has_genes(names)
    )
    if in_rows == in_columns:
        raise ValueError(
            "The names do not show whether the cells are rows or columns. "
            "Add --cells rows or --cells columns."
        )
    return "rows" if in_rows else "columns"


def _are(pattern: str, names: Sequence[str]) -> bool:
    return 3 * sum(_is(pattern, name) for name in names[:200]) > len(names[:200])


def _has_genes(names: Sequence[str]) -> bool:
    # A plate has wells such as B2 and samples such as CD4, so one or two prove nothing.
    return len(set(filter(re.compile(_GENE, re.IGNORECASE).fullmatch, names))) >= 3
