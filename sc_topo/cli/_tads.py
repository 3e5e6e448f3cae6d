"""`sc-topo tads`."""

from pathlib import Path
from typing import Annotated

import typer

import sc_topo as st
from sc_topo._io.names import kind_of
from sc_topo._logging import listing
from sc_topo.cli._common import (
    Jobs,
    Objective,
    ObjectiveOption,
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
    length_option,
    require_writable,
)


def tads(
    maps: Annotated[
        list[str],
        typer.Argument(
            help="A cooler, .hic, pairs or text file. Several are pooled as replicates."
        ),
    ],
    outputs: Annotated[list[Path], output_option("A .bed, .bedpe or .h5ad file.")],
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    cells: Cells = None,
    bins: BinsFile = None,
    chrom: Chrom = None,
    start: Start = 0,
    format: Format = None,
    columns: Columns = None,
    chromsizes: Chromsizes = None,
    max_distance: Annotated[
        int | None, length_option("Read only contacts this near, such as 3Mb, to save memory.")
    ] = None,
    levels: Annotated[
        int, typer.Option(min=1, metavar="N", help="Levels of nesting; 1 is TADs alone.")
    ] = 2,
    n_domains: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Exactly this many TADs in each region.")
    ] = None,
    objective: ObjectiveOption = Objective.topology,
    scale: Annotated[
        int | None, length_option("A larger scale gives larger domains. [default: measured]")
    ] = None,
    max_size: Annotated[int | None, length_option("The longest domain.")] = None,
    balance: Annotated[
        bool | None,
        typer.Option(help="Whether to balance. [default: stored weights, else if deep enough]"),
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add a header, parents and strengths to a BED file.")
    ] = False,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Call nested TADs with TEC-O."""
    if any(kind_of(output) in (".csv", ".bedgraph", ".bg") for output in outputs):
        raise ValueError("Domains are written as .bed, .bedpe or .h5ad. Rename the output.")
    with writing(outputs, [*maps, bins, view, chromsizes]) as scratches:
        table = st.hic.read(
            maps,
            resolution=resolution,
            regions=chosen_regions(regions, view),
            cell=cells or None,
            bins=bins,
            chrom=chrom,
            start=start,
            format=format,
            columns=columns,
            chromsizes=chromsizes,
            max_distance=max_distance,
        )
        require_writable(table, maps[0], outputs)
        st.hic.tec_o(
            table,
            levels=levels,
            n_domains=n_domains,
            objective=objective.value,
            scale="auto" if scale is None else scale,
            max_size="auto" if max_size is None else max_size,
            balance="auto" if balance is None else balance,
            n_jobs=jobs,
        )
        for output, scratch in zip(outputs, scratches, strict=True):
            if kind_of(output) == ".h5ad":
                write_h5ad(table, scratch)
            else:
                st.hic.write_bed(table, scratch, details=details)
    counts = table.uns["tec_o"]["domains"]["level"].value_counts().sort_index()
    found = ", ".join(f"{count:,} of level {level}" for level, count in counts.items())
    if table.uns["hic"]["placed"]:
        found = f"{found or 'none'}; scale {table.uns['tec_o']['scale']:,} bp"
    say(f"Wrote the domains of {table.n_obs:,} bins ({found}) to {listing(outputs)}.", quiet)
