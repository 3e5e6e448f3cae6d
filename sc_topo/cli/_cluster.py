"""`sc-topo cluster`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import sc_topo as st
from sc_topo._io.names import kind_of
from sc_topo.cli._common import (
    Jobs,
    Objective,
    ObjectiveOption,
    Quiet,
    output_option,
    say,
    writing,
)

TABLES, NEWICK = (".csv", ".tsv"), (".nwk", ".newick", ".tree")
#: From this many cells, the matrices of an .h5ad or .zarr stay on disk.
LARGE = 100_000


class Axis(StrEnum):
    """Where a table has its cells."""

    rows = "rows"
    columns = "columns"


def _table_option(content: str) -> Any:
    return typer.Option(metavar="FILE", help=f"Also write a .csv or .tsv of {content}.")


def _column_option(content: str) -> Any:
    return typer.Option(metavar="COLUMN", help=content)


def cluster(
    input: Annotated[
        Path,
        typer.Argument(help="An .h5ad, .zarr or .loom, a 10x .h5, .mtx or folder, or a table."),
    ],
    outputs: Annotated[
        list[Path],
        output_option(
            "An .h5ad of the cells, a .csv or .tsv of their labels alone, an .html report, or the "
            "tree as .nwk."
        ),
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
    min_size: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest cells that a cluster may have.")
    ] = 5,
    markers: Annotated[Path | None, _table_option("each split's marker genes")] = None,
    nodes: Annotated[Path | None, _table_option("the nodes, with their abundance")] = None,
    sample_key: Annotated[str | None, _column_option("The column that names the samples.")] = None,
    condition_key: Annotated[
        str | None, _column_option("The column of conditions, to test each node between two.")
    ] = None,
    conditions: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="BASELINE OTHER", help="Which two. [default: the column's, in order]"),
    ] = None,
    cells: Annotated[
        Axis | None, typer.Option(help="Where a table has its cells. [default: told by the names]")
    ] = None,
    names: Annotated[
        str | None,
        _column_option("The column of a table that names its rows. [default: told by the names]"),
    ] = None,
    annotations: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="Numbers in a table that are not expression, such as x,y. Give '' for none. "
            "[default: told by the names]",
        ),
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
    sketch: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Build the tree on N cells and place the rest in it; 0 builds it on all. "
            f"[default: sketch a file of {LARGE:,} cells or more that has no graph]",
        ),
    ] = None,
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

    An .h5ad output is the input, with every cell and its values unchanged, plus the result. A large
    .h5ad or .zarr is read in parts, so it need not fit in memory.
    """
    if n_clusters and max_clusters:
        raise ValueError("Give --n-clusters or --max-clusters, not both.")
    if preprocess and (use_rep or neighbors_key):
        raise ValueError("--preprocess makes its own PCA. Drop --use-rep and --neighbors-key.")
    if condition_key and not sample_key:
        raise ValueError("Samples are the replicates of --condition-key. Add --sample-key.")
    if conditions and not condition_key:
        raise ValueError("--conditions needs --condition-key, the column that holds them.")
    files = _contents(outputs, markers=markers, nodes=nodes)
    input = input.expanduser()
    input.stat()
    # Labels alone would not hold the data that they replace.
    replaceable = overwrite_input and kind_of(input) == ".h5ad"
    remedy = ", or add --overwrite-input" if kind_of(input) == ".h5ad" else ""
    with writing(list(files), [] if replaceable else [input], remedy) as scratches:
        from sc_topo._io.cells_on_disk import open_cells
        from sc_topo._io.expression import read_cells
        from sc_topo._slots import lookup
        from sc_topo.cli._cluster_outputs import write_output
        from sc_topo.cli._cluster_plan import plan_clustering
        from sc_topo.cli._usable_cells import cluster_usable

        tell = partial(say, quiet=quiet)
        with open_cells(input, 0 if sketch else LARGE, tell) as on_disk:
            if (adata := on_disk) is None:
                listed = None if annotations is None else list(filter(None, annotations.split(",")))
                axis = cells and cells.value
                adata = read_cells(input, axis, names=names, annotations=listed, say=tell)
            if adata.n_obs < (n_clusters or 1):
                raise ValueError(f"{input} has {adata.n_obs} cells, too few for {n_clusters or 1}.")
            for column in filter(None, (sample_key, condition_key)):
                lookup(adata, "obs", column)  # a misspelt name must not wait for the clustering
            plan = plan_clustering(
                adata,
                is_on_disk=on_disk is not None,
                preprocess=preprocess,
                use_rep=use_rep,
                n_pcs=n_pcs,
                neighbors_key=neighbors_key,
                sketch=sketch,
                jobs=jobs,
            )
            for note in plan.notes:
                tell(note)
            cluster_usable(
                adata,
                plan.usable,
                **plan.options,
                n_clusters=n_clusters,
                max_clusters=max_clusters,
                min_size=min_size,
                objective=objective.value,
                key_added=key_added,
                random_state=seed,
                n_jobs=jobs,
            )
            if sample_key:
                st.tl.abundance(
                    adata, sample_key, condition_key, conditions=conditions, key=key_added
                )
            if condition_key:
                baseline, other = adata.uns[f"{key_added}_abundance"]["params"]["conditions"]
                tell(f"A positive change means more in {other!r} than in {baseline!r}.")
            if markers:
                st.tl.split_markers(adata, key=key_added, random_state=seed)
            for content, scratch in zip(files.values(), scratches, strict=True):
                write_output(adata, key_added, content, scratch, title=input.name)
    count, written = adata.obs[key_added].nunique(), ", ".join(map(str, files))
    tell(f"Wrote {adata.n_obs:,} cells in {count} cluster{'s' * (count > 1)} to {written}.")


def _contents(outputs: list[Path], **tables: Path | None) -> dict[Path, str]:
    """Return what each file is to hold, and refuse a name that says no format."""
    files = {}
    for output in outputs:
        # Only tables can be gzipped, so the other suffixes must come last.
        suffix = output.suffix.lower()
        if kind_of(output) in TABLES:
            files[output] = "labels"
        elif kind_of(output) == ".h5ad" or suffix == ".html" or suffix in NEWICK:
            files[output] = {".h5ad": "cells", ".html": "report"}.get(kind_of(output), "tree")
        else:
            raise ValueError(f"The output {output} must end in .h5ad, .csv, .tsv, .html or .nwk.")
    for content, path in tables.items():
        if path is None:
            continue
        if kind_of(path) not in TABLES:
            raise ValueError(f"The file of --{content} must end in .csv or .tsv; got {path}.")
        if path.expanduser().resolve() in [each.expanduser().resolve() for each in files]:
            raise ValueError(f"{path} is named twice. Give --{content} a file of its own.")
        files[path] = content
    return files
