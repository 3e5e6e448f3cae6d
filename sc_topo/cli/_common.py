"""The options and the handling of output files that the subcommands share."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sc_topo._io.atomic import atomic_path
from sc_topo._io.names import compression_of, files_read_with, kind_of

if TYPE_CHECKING:
    from anndata import AnnData

#: What a user may hope for by naming an output so, and would not get.
_NOT_WRITTEN = ".bw .bigwig .bb .bigbed .png .pdf .svg .xlsx .json .parquet .zarr .h5 .cool .hic"


class Objective(StrEnum):
    """The cost that is minimised."""

    topology = "topology"
    modularity = "modularity"
    structural = "structural"


ObjectiveOption = Annotated[Objective, typer.Option(help="The cost to minimise.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Cores to use. [default: all available]"),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings and errors.")]


def output_option(formats: str) -> Any:
    """Return the `-o` option of a command that writes these formats."""
    return typer.Option("--output", "-o", metavar="FILE", help=f"{formats} Repeat it for several.")


def say(message: str, quiet: bool) -> None:
    """Report progress on stderr."""
    if not quiet:
        typer.echo(message, err=True)


def write_h5ad(adata: "AnnData", path: Path) -> None:
    """Write an .h5ad file as `adata.write_h5ad` does, but survive a full disk."""
    import anndata as ad

    from sc_topo._io.cells_on_disk import write_cells
    from sc_topo._io.hdf5 import writing_hdf5

    adata.strings_to_categoricals()
    # Older releases of anndata read the strings of newer ones, but write them only if asked to.
    with ad.settings.override(allow_write_nullable_strings=True), writing_hdf5(path) as file:
        write_cells(adata, file)


@contextmanager
def writing(
    outputs: list[Path], inputs: Iterable[object], remedy: str = "", also: Iterable[str] = ()
) -> Iterator[list[Path]]:
    """Yield a scratch path for each output, and move them all into place if the block succeeds.

    The work goes inside, so that an output that cannot be written is found before it starts.
    `also` lists the suffixes, such as `.bw`, that this command writes and others do not.
    """
    sources = [file for each in inputs if each for file in files_read_with(each)]
    for output in (each.expanduser() for each in outputs):
        if output.exists() and any(each.exists() and output.samefile(each) for each in sources):
            raise ValueError(f"The output {output} is an input. Choose another name{remedy}.")
        if kind_of(output) in set(_NOT_WRITTEN.split()) - set(also):
            raise ValueError(f"{kind_of(output)} files are not written. --help lists the formats.")
        if compression_of(output) and kind_of(output) in (".h5ad", *also):
            raise ValueError(
                f"{kind_of(output)} files cannot be compressed. Name it {output.stem}."
            )
    with ExitStack() as stack:
        yield [stack.enter_context(atomic_path(output)) for output in outputs]
