"""Tables in text files, as people save them.

`layout_of` finds the separator, the header and the first row of data. Arrow then parses the rows a
block at a time, as named columns (`read_columns`) or as one matrix of numbers (`read_matrix`).
"""

from sc_topo._text.layout import TOTAL, Layout, is_even_series, layout_of, naming
from sc_topo._text.parse import (
    Matrix,
    Names,
    read_all,
    read_columns,
    read_matrix,
    read_triangle,
    sparse_rows,
)

__all__ = [
    "TOTAL",
    "Layout",
    "Matrix",
    "Names",
    "is_even_series",
    "layout_of",
    "naming",
    "read_all",
    "read_columns",
    "read_matrix",
    "read_triangle",
    "sparse_rows",
]
