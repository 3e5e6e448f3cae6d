"""`sc-topo embed-cells`, `pseudobulk` and `cell-compartments`, which read single-cell Hi-C."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

import sc_topo as st
from sc_topo._io.names import kind_of
from sc_topo.cli._common import Jobs, Quiet, say, write_h5ad, writing
from sc_topo.cli._compartments import Method
from sc_topo.cli._maps import Columns, Format, Regions, Resolution, ViewFile, chosen_regions

if TYPE_CHECKING:
    from anndata import AnnData

CellFiles = Annotated[list[str], typer.Argument(help="An .scool file, or a file for each cell.")]
CellsOutput = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="An .h5ad file.")]
SHEET = "samples.tsv"


def embed_cells(
    maps: CellFiles,
    output: CellsOutput,
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    n_comps: Annotated[int, typer.Option(min=1, metavar="N", help="Components to keep.")] = 20,
    min_contacts: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="A cell with fewer between different bins fails."),
    ] = 100,
    format: Format = None,
    columns: Columns = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Embed single cells by their contacts, ready for `sc-topo cluster`."""
    _require_h5ad(output)
    with writing([output], [*maps, view]) as (scratch,):
        options = _options(resolution, regions, view, format, columns, jobs)
        cells = st.hic.embed_cells(maps, n_comps=n_comps, min_contacts=min_contacts, **options)
        write_h5ad(cells, scratch)
    say(f"Wrote the embedding of {_usable(cells)} to {output}.", quiet)


def cell_compartments(
    maps: CellFiles,
    output: CellsOutput,
    track: Annotated[
        Path | None, typer.Option(help="A track that is high in A, or a FASTA file for GC content.")
    ] = None,
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    method: Annotated[Method, typer.Option(help="The caller.")] = Method.compartments,
    format: Format = None,
    columns: Columns = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Score the A/B compartments of every cell."""
    _require_h5ad(output)
    with writing([output], [*maps, view, track]) as (scratch,):
        options = _options(resolution, regions, view, format, columns, jobs)
        cells = st.hic.cell_compartments(maps, track=track, method=method.value, **options)
        write_h5ad(cells, scratch)
    say(f"Wrote the scores of {_usable(cells)} to {output}.", quiet)


def pseudobulk(
    maps: CellFiles,
    labels: Annotated[
        Path, typer.Option(help="An .h5ad file, or a table whose first column names the cells.")
    ],
    folder: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help=f"Gets a .cool for each pool, and {SHEET}."
        ),
    ],
    groupby: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of the labels.")
    ] = "tec_u",
    replicates: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column of donors, to pool apart.")
    ] = None,
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    format: Format = None,
    columns: Columns = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Pool single cells by label, and write a sample sheet for `sc-topo compare`."""
    import pandas as pd

    from sc_topo._genome.sample_sheet import read_labels

    types, *donors = read_labels(labels, [groupby, *filter(None, [replicates])])
    options = _options(resolution, regions, view, format, columns, jobs)
    if donors:
        nested = st.hic.pseudobulk(maps, types, replicates=donors[0], **options)
        pools = {(label, donor): each[donor] for label, each in nested.items() for donor in each}
    else:
        pools = {(k,): table for k, table in st.hic.pseudobulk(maps, types, **options).items()}
    names = _file_names(list(pools))
    sheet = pd.DataFrame(
        [
            (name, key[0], key[-1], table.uns["pseudobulk"]["n_cells"])
            for name, (key, table) in zip(names, pools.items(), strict=True)
        ],
        columns=["path", "group", "sample", "n_cells"],
    )
    folder.expanduser().mkdir(parents=True, exist_ok=True)
    outputs = [folder / name for name in (SHEET, *names)]
    with writing(outputs, [*maps, labels, view], also=(".cool",)) as scratches:
        sheet.to_csv(scratches[0], sep="\t", index=False)
        for table, scratch in zip(pools.values(), scratches[1:], strict=True):
            st.hic.write_cool(table, scratch)
    say(f"Wrote {len(pools):,} maps of {sheet['n_cells'].sum():,} cells to {folder}.", quiet)


def _file_names(keys: list[tuple[str, ...]]) -> list[str]:
    """Name each pool's file. Labels may hold slashes, or differ only in their letter case."""
    names, uses = list[str](), Counter[str]()
    for key in keys:
        stem = "__".join(quote(part, safe="+,") for part in key)
        uses[stem.lower()] += 1
        names.append(f"{stem}.cool" if uses[stem.lower()] == 1 else f"{stem}@{len(names)}.cool")
    return names


def _options(
    resolution: int | None,
    regions: list[str] | None,
    view: Path | None,
    format: str | None,
    columns: str | None,
    jobs: int | None,
) -> dict[str, Any]:
    reading = {"resolution": resolution, "format": format, "columns": columns}
    return reading | {"regions": chosen_regions(regions, view), "n_jobs": jobs}


def _require_h5ad(output: Path) -> None:
    if kind_of(output) != ".h5ad":
        raise ValueError(f"Cells are written as an .h5ad file. Rename the output {output}.")


def _usable(cells: "AnnData") -> str:
    return f"{(~cells.obs['failed']).sum():,} of {cells.n_obs:,} cells"
