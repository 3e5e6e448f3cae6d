"""Telling a contact file's format, and opening it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from sc_topo._io.cool import open_cooler
from sc_topo._io.stored import Options, StoredMap
from sc_topo._io.text_maps import open_text


@contextmanager
def open_map(uri: str, options: Options) -> Iterator[StoredMap]:
    name, _, group = uri.partition("::")
    path = Path(name).expanduser()
    with path.open("rb") as file:
        magic = file.read(4)
    is_hdf5 = magic == b"\x89HDF"
    if options.bins is not None and (is_hdf5 or magic == b"HIC\0"):
        raise ValueError("bins goes with a HiC-Pro matrix, and this file has its own.")
    if is_hdf5:
        with h5py.File(path) as hdf5:
            try:
                yield open_cooler(hdf5, group or "/", options)
            except (KeyError, RuntimeError) as error:  # how h5py reports a broken link or table
                raise OSError(error) from None
    elif group or options.cell is not None:
        raise ValueError("Only coolers hold cells and :: groups, and this file is not one.")
    elif magic == b"HIC\0":
        from sc_topo._io.juicer import open_juicer

        yield open_juicer(path, options)
    elif magic == b"%%Ma":  # its line of sizes would pass for a pixel
        raise ValueError("Read Matrix Market files with scipy.io.mmread and st.hic.from_matrix.")
    elif path.suffix in (".cool", ".mcool", ".scool", ".hic"):
        raise OSError(f"it does not start like a {path.suffix} file")
    else:
        yield open_text(path, options)
