"""The options with which the Hi-C commands read a map."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sc_topo as st
from sc_topo._io.names import kind_of

if TYPE_CHECKING:
    from anndata import AnnData

_UNITS = {"": 1, "k": 10**3, "m": 10**6}


def base_pairs(text: str) -> int:
    """Parse 25000, 25,000, 25kb or 2.5M."""
    match = re.fullmatch(
        r"(\d+\.?\d*(?:e\+?\d\d?)?)([km]?)(?:bp?)?", str(text).lower().replace(",", "")
    )
    if match is None:
        raise typer.BadParameter(f"{text!r} is not a length such as 25000 or 25kb.")
    return round(float(match[1]) * _UNITS[match[2]])


def length_option(text: str, *names: str) -> Any:
    """Return an option that takes a length in base pairs."""
    return typer.Option(*names, parser=base_pairs, metavar="BP", help=text)


Resolution = Annotated[
    int | None, length_option("The bin size, such as 25kb.", "--resolution", "-r")
]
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
Start = Annotated[int, length_option("Where a map without coordinates starts on --chrom.")]
Chromsizes = Annotated[
    Path | None,
    typer.Option(help="A file of the chromosomes' lengths, for a map that does not give them."),
]
Format = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The format of a text file, such as pairs, bedpe or matrix. [default: recognised]",
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help="What the columns of a text file hold, such as -,chrom1,pos1,chrom2,pos2.",
    ),
]


def chosen_regions(regions: list[str] | None, view: Path | None) -> Any:
    """Return the regions that `--region` or `--view` names."""
    if view is None:
        return regions or None
    if regions:
        raise ValueError("Give --region or --view, not both.")
    return st.hic.read_track(view)


def require_writable(table: "AnnData", source: str, outputs: list[Path]) -> None:
    """Refuse, before the work, a map whose result could not be written."""
    if not table.uns["hic"]["placed"] and any(kind_of(each) != ".h5ad" for each in outputs):
        raise ValueError(
            f"{source} names no chromosome. Place it with --chrom, --resolution and --start, "
            "or write an .h5ad file."
        )
