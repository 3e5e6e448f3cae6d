"""The table of names for the nodes of a tree, which the report's page saves."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sc_topo._io.errors import naming
from sc_topo._io.text import NUMBER, POSITION, TEXT, open_table


class NodeName(NamedTuple):
    """One row."""

    node: int
    name: str
    n_cells: float  #: NaN if the file does not say


def read_node_names(path: str | os.PathLike[str]) -> list[NodeName]:
    """Return the rows that give a name."""
    with naming(path):
        table = open_table(Path(path))
        header = [title.lower().replace(" ", "_") for title in table.header]
        if not {"node", "name"} <= set(header):
            raise ValueError(
                "There are no names: the file needs the columns 'node' and 'name', and rows "
                f"beneath them. Its header is {table.header}."
            )
        node, name = header.index("node"), header.index("name")
        size = {header.index("n_cells"): NUMBER} if "n_cells" in header else {}
        rows: list[NodeName] = []
        for block in table.read({node: POSITION, name: TEXT} | size):
            names = [text.strip() for text in block[name].to_pylist()]
            sizes = np.asarray(block[min(size)]) if size else np.full(len(names), np.nan)
            rows += (
                row for row in map(NodeName, block[node].to_pylist(), names, sizes) if row.name
            )
        name_of = {row.node: row.name for row in rows}
        if twice := [row.node for row in rows if row.name != name_of[row.node]]:
            raise ValueError(f"Node {twice[0]} has two different names. Delete one of its rows.")
    return rows
