"""`sc-topo tads` and `sc-topo compartments`."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sc_topo as st
from sc_topo.cli._common import (
    Jobs,
    Objective,
    ObjectiveOption,
    Quiet,
    kind_of,
    output_option,
    say,
    write_h5ad,
    writing,
)

if TYPE_CHECKING:
    from anndata import AnnData

_UNITS = {"": 1, "k": 10**3, "m": 10**6}
_TEXT = (".bed", ".bedgraph", ".bg", ".tsv", ".csv")


class Method(StrEnum):
    """The compartment callers."""

    compartments = "compartments"
    polymer_flow = "polymer_flow"


def base_pairs(text: str) -> int:
    """Parse 25000, 25,000, 25kb or 2.5M."""
    match = re.fullmatch(
        r"(\d+\.?\d*(?:e\+?\d\d?)?)([km]?)(?:bp?)?", str(text).lower().replace(",", "")
    )
    if match is None:
        raise typer.BadParameter(f"{text!r} is not a length such as 25000 or 25kb.")
    return round(float(match[1]) * _UNITS[match[2]])


def _length(text: str, *names: str) -> Any:
    return typer.Option(*names, parser=base_pairs, metavar="BP", help=text)


Resolution = Annotated[int | None, _length("The bin size, such as 25kb.", "--resolution", "-r")]
Regions = Annotated[
    list[str] | None,
    typer.Option(
        "--region", metavar="REGION", help="A chromosome or UCSC string. Repeat it for several."
    ),
]
ViewFile = Annotated[
    Path | None, typer.Option(help="A BED file of regions, such as arms, to analyse apart.")
]
Cells = Annotated[
    list[str] | None,
    typer.Option("--cell", metavar="NAME", help="A cell of an .scool. Repeat it to pool several."),
]
BinsFile = Annotated[Path | None, typer.Option(help="The BED file of a HiC-Pro matrix.")]
Chrom = Annotated[str | None, typer.Option(help="The chromosome of a map that names none.")]
Start = Annotated[int, _length("Where such a map starts.")]


def tads(
    map: Annotated[str, typer.Argument(help="A cooler, .hic, HiC-Pro, pairs or text matrix file.")],
    outputs: Annotated[list[Path], output_option("A .bed, .bedpe or .h5ad file.")],
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    cells: Cells = None,
    bins: BinsFile = None,
    chrom: Chrom = None,
    start: Start = 0,
    max_distance: Annotated[
        int | None, _length("Read only contacts this near, such as 3Mb, to save memory.")
    ] = None,
    levels: Annotated[
        int, typer.Option(min=1, metavar="N", help="Levels of nesting; 1 is TADs alone.")
    ] = 2,
    n_domains: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Exactly this many TADs in each region.")
    ] = None,
    objective: ObjectiveOption = Objective.topology,
    scale: Annotated[int | None, _length("A larger scale gives larger domains.")] = None,
    max_size: Annotated[int | None, _length("The longest domain.")] = None,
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
    with writing(outputs, [map, bins, view]) as scratches:
        table = st.hic.read(
            map,
            resolution=resolution,
            regions=_regions(regions, view),
            cell=cells or None,
            bins=bins,
            chrom=chrom,
            start=start,
            max_distance=max_distance,
        )
        _require_writable(table, map, outputs)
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
    say(f"Wrote the domains of {table.n_obs:,} bins ({found}) to {_names(outputs)}.", quiet)


def compartments(
    maps: Annotated[
        list[str], typer.Argument(help="One map; or an .scool, or several files, of single cells.")
    ],
    outputs: Annotated[
        list[Path],
        output_option(
            "A .bedGraph of scores, a .bed of A and B segments, a .tsv or .csv of both, or "
            "an .h5ad, which single cells need."
        ),
    ],
    track: Annotated[
        Path | None,
        typer.Option(help="A bedGraph that is high in A, or a FASTA file for GC content."),
    ] = None,
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    cells: Cells = None,
    pool: Annotated[bool, typer.Option("--pool", help="Pool all cells of an .scool.")] = False,
    bins: BinsFile = None,
    chrom: Chrom = None,
    start: Start = 0,
    method: Annotated[Method, typer.Option(help="The caller.")] = Method.compartments,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Call A/B compartments, in one map or in every cell."""
    one_map = pool or cells or bins or chrom is not None or start
    if len(maps) > 1 and one_map:
        raise ValueError("--pool, --cell, --bins, --chrom and --start go with a single file.")
    per_cell = len(maps) > 1 or (maps[0].lower().endswith(".scool") and not one_map)
    if per_cell and any(kind_of(output) in _TEXT for output in outputs):
        raise ValueError("Single cells need an .h5ad output. For one map of an .scool, add --pool.")
    if track is not None:
        track.expanduser().stat()  # before the map is read
    with writing(outputs, [*maps, bins, view, track]) as scratches:
        reading: dict[str, Any] = {"resolution": resolution, "regions": _regions(regions, view)}
        if per_cell:
            source = maps if len(maps) > 1 else maps[0]
            result = st.hic.cell_compartments(
                source, **reading, track=track, method=method.value, n_jobs=jobs
            )
            found = f"the scores of {(~result.obs['failed']).sum():,} of {result.n_obs:,} cells"
            for scratch in scratches:
                write_h5ad(result, scratch)
        else:
            reading |= {"cell": cells or None, "bins": bins, "chrom": chrom, "start": start}
            result = st.hic.read(maps[0], **reading)
            _require_writable(result, maps[0], outputs)
            if method is Method.polymer_flow:
                st.hic.polymer_flow(result, track=track, key_added="compartment")
            else:
                st.hic.compartments(result, track=track, n_jobs=jobs)
            found = f"the scores of {result.obs['compartment_score'].count():,} bins"
            for output, scratch in zip(outputs, scratches, strict=True):
                _write_compartments(result, scratch, kind_of(output))
    say(f"Wrote {found} to {_names(outputs)}.", quiet)


def _write_compartments(table: "AnnData", path: Path, kind: str) -> None:
    if kind == ".h5ad":
        write_h5ad(table, path)
    elif kind == ".bed":
        st.hic.write_bed(table, path, "compartment")
    elif kind in (".tsv", ".csv"):
        table.obs.to_csv(path, sep="," if kind == ".csv" else "\t", index=False, na_rep="NA")
    else:
        st.hic.write_bedgraph(table, path)


def _regions(regions: list[str] | None, view: Path | None) -> Any:
    if view is None:
        return regions or None
    if regions:
        raise ValueError("Give --region or --view, not both.")
    return st.hic.read_track(view)


def _require_writable(table: "AnnData", source: str, outputs: list[Path]) -> None:
    """Refuse, before the work, a map whose result could not be written."""
    if not table.uns["hic"]["placed"] and any(kind_of(each) != ".h5ad" for each in outputs):
        raise ValueError(
            f"{source} names no chromosome. Place it with --chrom, --resolution and --start, "
            "or write an .h5ad file."
        )


def _names(paths: list[Path]) -> str:
    return ", ".join(str(path) for path in paths)
