"""`sc-topo compare`."""

import unicodedata
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sc_topo as st
from sc_topo._io.names import compression_of, kind_of
from sc_topo._logging import listing
from sc_topo.cli._common import Jobs, Quiet, output_option, say, writing
from sc_topo.cli._maps import (
    Columns,
    Format,
    Regions,
    Resolution,
    ViewFile,
    chosen_regions,
    length_option,
)

if TYPE_CHECKING:
    import pandas as pd

_TABLES = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_BEDGRAPHS = ".bedgraph", ".bg"
_RED, _BLUE = "192,57,43", "44,111,187"


class Feature(StrEnum):
    """What is compared."""

    boundaries = "boundaries"
    compartments = "compartments"


def compare(
    sheet: Annotated[
        Path,
        typer.Argument(help="A CSV or TSV file with the columns path, group and maybe sample."),
    ],
    outputs: Annotated[
        list[Path],
        output_option(
            "A .tsv or .csv of all tests, a .bed of the significant changes, or a .bedGraph of "
            "every local change."
        ),
    ],
    what: Annotated[Feature, typer.Option(help="What to compare.")] = Feature.boundaries,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            "--group",
            metavar="NAME",
            help="Give it twice to pick two groups, the reference first.",
        ),
    ] = None,
    gained: Annotated[
        Path | None, typer.Option(help="A .bed of the stronger boundaries, or the bins towards A.")
    ] = None,
    lost: Annotated[
        Path | None, typer.Option(help="A .bed of the weaker boundaries, or the bins towards B.")
    ] = None,
    fdr: Annotated[
        float,
        typer.Option(min=0, max=1, metavar="RATE", help="The false discovery rate of a .bed."),
    ] = 0.05,
    track: Annotated[
        Path | None, typer.Option(help="For compartments: a track that is high in A, or a FASTA.")
    ] = None,
    window: Annotated[
        int | None,
        length_option("For boundaries: how far to look to each side. [default: 10 bins]"),
    ] = None,
    resolution: Resolution = None,
    regions: Regions = None,
    view: ViewFile = None,
    format: Format = None,
    columns: Columns = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Test which boundaries or compartments differ between two groups of maps."""
    from sc_topo._genome.comparison import significant
    from sc_topo._genome.sample_sheet import read_groups

    if (track if what is Feature.boundaries else window) is not None:
        raise ValueError("--track goes with --what compartments, and --window with boundaries.")
    sides = {sign: path for sign, path in ((1, gained), (-1, lost)) if path is not None}
    kinds = [kind_of(path) for path in outputs]
    if set(kinds) - {*_TABLES, *_BEDGRAPHS, ".bed"}:
        raise ValueError("Changes are written as .tsv, .csv, .bed or .bedGraph. Rename the output.")
    samples = _two_groups(read_groups(sheet), groups)
    paths = [path for group in samples.values() for path in group.values()]
    targets = [*outputs, *sides.values()]
    with writing(targets, [sheet, view, track, *paths]) as scratches:
        reading: dict[str, Any] = {"resolution": resolution, "format": format, "columns": columns}
        reading["regions"] = chosen_regions(regions, view)
        if what is Feature.boundaries:
            table = st.hic.compare_boundaries(samples, **reading, window=window)
        else:
            table = st.hic.compare_compartments(samples, **reading, track=track, n_jobs=jobs)
        found = significant(table, fdr)
        for kind, scratch in zip(kinds, scratches, strict=False):
            if kind in _TABLES:
                options = {"index": False, "na_rep": "NA", "compression": compression_of(scratch)}
                table.to_csv(scratch, sep=_TABLES[kind], **options)
            elif kind == ".bed":
                _write_bed(found, scratch)
            else:
                _write_bedgraph(table, scratch)
        for sign, scratch in zip(sides, scratches[len(outputs) :], strict=True):
            _write_bed(found[sign * found["local_change"] > 0], scratch)
    first, second = (f"{name} (n = {len(own)})" for name, own in samples.items())
    say(
        f"From {first} to {second}, {len(found):,} of {len(table):,} "
        f"{'boundaries' if what is Feature.boundaries else 'bins'} change at a false discovery "
        f"rate of {fdr:g}. The strength of all changes {table.attrs['strength_ratio']:.2f}-fold. "
        f"Wrote {listing(targets)}.",
        quiet,
    )


def _two_groups(
    listed: dict[str, dict[str, str]], chosen: list[str] | None
) -> dict[str, dict[str, str]]:
    names = list(dict.fromkeys(chosen or listed))
    if len(names) != 2 or not set(names) <= set(listed):
        raise ValueError(
            f"A comparison needs two groups, and the sheet has {listing(listed) or 'none'}. "
            "Pick two of them, with --group for each."
        )
    for other in listed.keys() - names:
        if _loose(other) in map(_loose, names):
            raise ValueError(f"The group {other} looks like a misspelling. Correct or rename it.")
    return {name: listed[name] for name in names}


def _loose(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _write_bed(changes: "pd.DataFrame", path: Path) -> None:
    """Write nine columns, so that a browser colours each change by its direction."""
    import numpy as np

    from sc_topo._io.bed_output import write_rows

    is_up = changes["local_change"].to_numpy() > 0
    names = np.where(is_up, "gained", "lost")
    if "oriented" in changes:
        names = np.where(changes["oriented"], np.where(is_up, "towards_A", "towards_B"), "changed")
    score = np.rint(-10 * np.log10(changes["pval_adj"].to_numpy().clip(min=1e-100))).astype(int)
    chrom, start, end = (changes[name].to_numpy() for name in ("chrom", "start", "end"))
    colours = np.where(is_up, _RED, _BLUE)
    write_rows(path, [chrom, start, end, names, score, ".", start, end, colours])


def _write_bedgraph(changes: "pd.DataFrame", path: Path) -> None:
    from sc_topo._io.bed_output import write_rows

    names = "chrom", "start", "end", "local_change"
    write_rows(path, [changes[name].to_numpy() for name in names])
