"""Writing BED and its relatives, compressed so that tabix can index them."""

import os
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sc_topo._io.atomic import atomic_path
from sc_topo._io.names import compression_of

_BREAKS = re.compile(r"[\t\r\n]")
#: The start of a gzip member whose extra field, "BC", gives its size (SAM specification, 4.1).
_BGZF_HEADER = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
_BGZF_BLOCK = 0xFF00


def write_rows(
    path: str | os.PathLike[str], columns: list[Any], header: Sequence[str] = ()
) -> None:
    """Write columns between tabs. Arrow formats numbers ten times faster than pandas."""
    if Path(path).suffix.lower() in (".xz", ".zip"):
        raise ValueError(f"Cannot write {path}. For a compressed file, end its name with .gz.")
    fields = [each if isinstance(each, str) else _as_text(each) for each in columns]
    lines = pc.binary_join_element_wise(
        *fields, "\t", null_handling="replace", null_replacement="NA"
    )
    title = ["#" + "\t".join(header)] if header else []
    text, compression = (
        "\n".join([*title, *lines.to_pylist(), ""]).encode(),
        compression_of(Path(path)),
    )
    if compression == "gzip":
        text, compression = b"".join(_bgzf(text)), None
    with atomic_path(path) as scratch, pa.output_stream(scratch, compression) as file:
        file.write(text)


def _bgzf(text: bytes) -> Iterator[bytes]:
    """Yield the blocks of a gzip file in which tabix can seek. An empty block marks the end."""
    for first in [*range(0, len(text), _BGZF_BLOCK), len(text)]:
        block = text[first : first + _BGZF_BLOCK]
        packed = zlib.compress(block, wbits=-15)
        size, check = (
            struct.pack("<H", len(packed) + 25),
            struct.pack("<II", zlib.crc32(block), len(block)),
        )
        yield _BGZF_HEADER + size + packed + check


def _as_text(column: Any) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True).cast(pa.string())
    codes, names = pd.factorize(column)
    # A tab or line break in a name would start another field or row.
    safe = [_BREAKS.sub(lambda match: f"%{ord(match[0]):02X}", str(name)) for name in names]
    return pa.array(safe, pa.string()).take(pa.array(codes, mask=codes < 0))
