"""`sc-topo cluster`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sc_topo._io.names import kind_of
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


class Axis(StrEnum):
    """Where a table has its cells."""

    rows = "rows"
    columns = "columns"


def cluster(
    input: Annotated[
        Path, typer.Argument(help="An .h5ad or .zarr, a 10x .h5 or folder, or a CSV or TSV table.")
    ],
    outputs: Annotated[
        list[Path], output_option("An .h5ad file, or a .csv or .tsv of the labels.")
    ],
    n_clusters: Annotated[
        int | None,
        typer.Option(
            "--n-clusters", "-k", min=1, metavar="N", help="Exactly this many. [default: chosen]"
        ),
    ] = None,
    max_clusters: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most this many.")
    ] = None,
    cells: Annotated[
        Axis | None, typer.Option(help="Where a table has its cells. [default: told by the names]")
    ] = None,
    preprocess: Annotated[
        bool | None,
        typer.Option(help="Cluster on a PCA of normalised counts. [default: if there is no PCA]"),
    ] = None,
    use_rep: Annotated[str | None, typer.Option(help="The embedding in obsm, or X.")] = None,
    n_pcs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many of its columns.")
    ] = None,
    neighbors_key: Annotated[str | None, typer.Option(help="The neighbour graph to use.")] = None,
    objective: ObjectiveOption = Objective.topology,
    key_added: Annotated[str, typer.Option(help="The prefix of the slots.")] = "tec_u",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The random seed.")] = 0,
    overwrite_input: Annotated[
        bool, typer.Option("--overwrite-input", help="Let an .h5ad output replace the input.")
    ] = False,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Cluster cells into a hierarchy with TEC-U.

    The output is the input, with every cell and its values unchanged, plus the result.
    """
    if n_clusters and max_clusters:
        raise ValueError("Give --n-clusters or --max-clusters, not both.")
    if preprocess and (use_rep or neighbors_key):
        raise ValueError("--preprocess makes its own PCA. Drop --use-rep and --neighbors-key.")
    for output in outputs:
        if kind_of(output) not in (".h5ad", ".csv", ".tsv"):
            raise ValueError(f"The output {output} must end in .h5ad, .csv or .tsv.")
    input = input.expanduser()
    input.stat()
    # Labels alone would not hold the data that they replace.
    replaceable = overwrite_input and kind_of(input) == ".h5ad"
    remedy = ", or add --overwrite-input" if kind_of(input) == ".h5ad" else ""
    protected = [] if replaceable else [input, *(input.iterdir() if input.is_dir() else ())]
    with writing(outputs, protected, remedy) as scratches:
        from sc_topo._io.expression import read_cells
        from sc_topo.cli._counts import add_pca, needs_preprocessing
        from sc_topo.cli._usable_cells import cluster_usable, has_scores

        adata = read_cells(input, cells and cells.value)
        if adata.n_obs < (n_clusters or 1):
            raise ValueError(f"{input} has {adata.n_obs} cells, too few for {n_clusters or 1}.")
        usable = has_scores(adata)
        if preprocess is None:
            preprocess = not (use_rep or neighbors_key) and needs_preprocessing(adata)
        if preprocess:
            use_rep, steps, usable = add_pca(adata, n_pcs)
            n_pcs = None
            say(
                f"X holds raw counts, so a copy got scanpy's standard preprocessing: {steps}.",
                quiet,
            )
        cluster_usable(
            adata,
            usable,
            n_clusters=n_clusters,
            max_clusters=max_clusters,
            objective=objective.value,
            use_rep=use_rep,
            n_pcs=n_pcs,
            neighbors_key=neighbors_key,
            key_added=key_added,
            random_state=seed,
            n_jobs=jobs,
        )
        labels = [name for name in adata.obs if f"{name}_".startswith(f"{key_added}_")]
        for output, scratch in zip(outputs, scratches, strict=True):
            if kind_of(output) == ".h5ad":
                write_h5ad(adata, scratch)
            else:
                separator = "," if kind_of(output) == ".csv" else "\t"
                adata.obs[labels].to_csv(scratch, sep=separator, index_label="cell")
    count, names = adata.obs[key_added].nunique(), ", ".join(map(str, outputs))
    say(f"Wrote {adata.n_obs:,} cells in {count} cluster{'s' * (count > 1)} to {names}.", quiet)
