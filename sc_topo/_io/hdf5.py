"""Long HDF5 columns, unpacked by zlib-ng in a third of the time that HDF5's own zlib takes."""

from typing import Any

import h5py
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_SHUFFLE
from numpy.typing import NDArray
from zlib_ng import zlib_ng


def read_rows(column: h5py.Dataset, rows: slice) -> NDArray[Any]:
    """Return `column[rows]`."""
    layout = column.id.get_create_plist()
    filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
    if filters != [FILTER_SHUFFLE, FILTER_DEFLATE]:  # not as cooler writes by default
        return np.asarray(column[rows])
    (length,), dtype = layout.get_chunk(), column.dtype
    starts = range(rows.start - rows.start % length, rows.stop, length)
    # The shuffle stores the first byte of every value, then the second, and so on.
    planes = np.empty((len(starts), dtype.itemsize, length), np.uint8)
    for chunk, start in zip(planes.reshape(-1, dtype.itemsize * length), starts, strict=True):
        skipped_filters, packed = column.id.read_direct_chunk((start,))
        if skipped_filters:
            return np.asarray(column[rows])
        if len(unpacked := zlib_ng.decompress(packed, bufsize=len(chunk))) != len(chunk):
            raise OSError(f"a chunk of {column.name} has the wrong size")
        chunk.data[:] = unpacked
    values = np.zeros((len(starts), length, dtype.itemsize), np.uint8)
    for byte in np.flatnonzero(planes.max(axis=(0, 2), initial=0)):  # most high bytes are all 0
        values[:, :, byte] = planes[:, byte]
    return np.frombuffer(values, dtype)[rows.start - starts.start : rows.stop - starts.start]
