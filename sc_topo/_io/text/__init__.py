"""Tables in text files, as people save them.

`layout_of` finds the separator, the header and the first row of data. Arrow then parses the rows a
block at a time, as named columns (`read_columns`) or as one matrix of numbers (`read_matrix`).
"""

from sc_topo._io.text.layout import TOTAL, Layout, is_even_series, layout_of
from sc_topo._io.text.parse import Matrix, Names, read_all, read_columns, read_matrix, read_triangle

__all__ = [
    "TOTAL",
    "Layout",
    "Matrix",
    "Names",
    "is_even_series",
    "layout_of",
    "read_all",
    "read_columns",
    "read_matrix",
    "read_triangle",
]
