"""Telling a contact file's format, and opening it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from sc_topo._io.columns import FORMATS, find_columns
from sc_topo._io.cool import open_cooler
from sc_topo._io.dense import open_dense
from sc_topo._io.lists import open_list
from sc_topo._io.names import file_of, kind_of
from sc_topo._io.stored import Options, StoredMap
from sc_topo._io.text import open_table
from sc_topo._logging import listing

#: Dip-C parts a contact's two sides with a tab, and their fields with commas.
_DIP_C = re.compile(r"[^\t,]+,\d+,[01.]\t[^\t,]+,\d+,[01.]")


@contextmanager
def open_map(uri: str, options: Options) -> Iterator[StoredMap]:
    """Open a contact file of any format. Its pixels can be read until the block ends."""
    if options.format not in (None, *FORMATS):
        raise ValueError(f"format is one of {listing(FORMATS)}; got {options.format!r}.")
    path, group = file_of(uri), uri.partition("::")[2]
    with path.open("rb") as file:
        magic = file.read(4)
    is_hdf5 = magic == b"\x89HDF" or h5py.is_hdf5(path)
    if (is_hdf5 or magic == b"HIC\0") and (
        options.bins is not None or options.format or options.columns
    ):
        raise ValueError(
            "bins, format and columns go with text, such as a HiC-Pro matrix. Leave them out."
        )
    if is_hdf5:
        with h5py.File(path) as hdf5:
            try:
                yield _open_hdf5(hdf5, group, options)
            except (KeyError, RuntimeError) as error:  # how h5py reports a broken link or table
                raise OSError(error) from None
    elif group or options.cell is not None:
        raise ValueError("Only coolers hold cells and :: groups, and this file is not one.")
    elif magic == b"HIC\0":
        from sc_topo._io.juicer import open_juicer

        yield open_juicer(path, options)
    elif magic == b"%%Ma" or kind_of(path) == ".mtx":  # its line of sizes would pass for a pixel
        raise ValueError("Read Matrix Market files with scipy.io.mmread and st.hic.from_matrix.")
    elif path.suffix in (".cool", ".mcool", ".scool", ".hic", ".h5"):
        raise OSError(f"it does not start like a {path.suffix} file")
    else:
        yield _open_text(path, options)


def _open_hdf5(file: h5py.File, group: str, options: Options) -> StoredMap:
    if group or options.cell is not None or "intervals" not in file:
        return open_cooler(file, group or "/", options)
    from sc_topo._io.hicexplorer import open_hicexplorer

    return open_hicexplorer(file)


def _open_text(path: Path, options: Options) -> StoredMap:
    table, format = open_table(path), options.format
    if format == "dipc" or (
        not format and any(_DIP_C.match(table.separator.join(row)) for row in table.sample)
    ):
        table, format = open_table(path, "\t,"), "dipc"
    is_matrix = format == "matrix" or (table.slope and not options.columns)
    found = None if is_matrix else find_columns(table, format, options.columns)
    if options.bins is not None and (found is None or "chrom1" in found[0]):
        raise ValueError("bins goes with a HiC-Pro matrix, which has three columns.")
    if not table.sample and not (found and "chrom1" in found[0]):
        raise ValueError("There are no contacts: the file has no rows of plain numbers.")
    if found is None or (not format and options.bins is None and _is_three_bins(table.sample)):
        return open_dense(table, options)
    return open_list(table, *found, options)


def _is_three_bins(rows: list[list[str]]) -> bool:
    """Tell a matrix of three bins, which is symmetric or a triangle, from three rows of a dump."""
    if [len(row) for row in rows] != [3, 3, 3]:
        return False
    sides = [[rows[i][j], rows[j][i]] for i, j in ((0, 1), (0, 2), (1, 2))]
    upper, lower = zip(*sides, strict=True)
    return upper == lower or any(not re.search("[1-9]", "".join(side)) for side in (upper, lower))
