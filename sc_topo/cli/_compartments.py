"""`sc-topo compartments`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sc_topo as st
from sc_topo._io.names import BIGWIG, compression_of, file_of, kind_of
from sc_topo._logging import listing
from sc_topo.cli._common import (
    Jobs,
    Quiet,
    output_option,
    say,
    write_h5ad,
    writing,
)
from sc_topo.cli._maps import (
    BinsFile,
    Cells,
    Chrom,
    Chromsizes,
    Columns,
    Format,
    Regions,
    Resolution,
    Start,
    ViewFile,
    chosen_regions,
    require_writable,
)

if TYPE_CHECKING:
    from anndata import AnnData

_ONE_MAP = (".bed", ".bedgraph", ".bg", ".tsv", ".csv", *BIGWIG)


class Method(StrEnum):
    """The compartment callers."""

    compartments = "compartments"
    polymer_flow = "polymer_flow"


def compartments(
    maps: Annotated[
        list[str], typer.Argument(help="A map, replicates to pool, or an .scool of single cells.")
    ],
    outputs: Annotated[
        list[Path],
        output_option(
            "A .bedGraph or .bigWig of scores, a .bed of A and B segments, a .tsv or .csv of both, "
            "or an .h5ad, which single cells need."
        ),
    ],
    track: Annotated[
        Path | None,
        typer.Option(
            help="What is high in A: a bedGraph, a bigWig, a table's column as FILE::NAME, a BED "
            "of genes or peaks, or a FASTA file."
        ),
    ] = None,
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    cells: Cells = None,
    pool: Annotated[bool, typer.Option("--pool", help="Pool all cells of an .scool.")] = False,
    bins: BinsFile = None,
    chrom: Chrom = None,
    start: Start = 0,
    format: Format = None,
    columns: Columns = None,
    chromsizes: Chromsizes = None,
    method: Annotated[Method, typer.Option(help="The caller.")] = Method.compartments,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Call A/B compartments, in one map or in every cell of an .scool."""
    one_map = pool or cells or bins or chrom is not None or start
    per_cell = len(maps) == 1 and maps[0].lower().endswith(".scool") and not one_map
    if per_cell and any(kind_of(output) in _ONE_MAP for output in outputs):
        raise ValueError("Single cells need an .h5ad output. For one map of an .scool, add --pool.")
    if track is not None:
        file_of(track).stat()  # before the map is read
    with writing(outputs, [*maps, bins, view, track, chromsizes], also=BIGWIG) as scratches:
        reading: dict[str, Any] = {
            "resolution": resolution,
            "regions": chosen_regions(regions, view),
        }
        if per_cell:
            result = st.hic.cell_compartments(
                maps[0], **reading, track=track, method=method.value, n_jobs=jobs
            )
            found = f"the scores of {(~result.obs['failed']).sum():,} of {result.n_obs:,} cells"
            for scratch in scratches:
                write_h5ad(result, scratch)
        else:
            reading |= {"cell": cells or None, "bins": bins, "chrom": chrom, "start": start}
            if len(maps) > 1 and not pool:
                note = f"Pooling {len(maps)} files. To score each as a cell, use cell-compartments."
                say(note, quiet=False)
            result = st.hic.read(
                maps, **reading, format=format, columns=columns, chromsizes=chromsizes
            )
            require_writable(result, maps[0], outputs)
            if method is Method.polymer_flow:
                st.hic.polymer_flow(result, track=track, key_added="compartment")
            else:
                st.hic.compartments(result, track=track, n_jobs=jobs)
            found = f"the scores of {result.obs['compartment_score'].count():,} bins"
            for output, scratch in zip(outputs, scratches, strict=True):
                _write_compartments(result, scratch, kind_of(output))
    say(f"Wrote {found} to {listing(outputs)}.", quiet)


def _write_compartments(table: "AnnData", path: Path, kind: str) -> None:
    if kind == ".h5ad":
        write_h5ad(table, path)
    elif kind == ".bed":
        st.hic.write_bed(table, path, "compartment")
    elif kind in (".tsv", ".csv"):
        options = {"index": False, "na_rep": "NA", "compression": compression_of(path)}
        table.obs.to_csv(path, sep="," if kind == ".csv" else "\t", **options)
    elif kind in BIGWIG:
        st.hic.write_bigwig(table, path)
    else:
        st.hic.write_bedgraph(table, path)
