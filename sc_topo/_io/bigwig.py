"""bigWig files, through pybigtools."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pybigtools

from sc_topo._io.atomic import atomic_path
from sc_topo._io.bed_output import write_rows
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Floats

#: What a bigWig file starts and ends with.
_MARK = (0x888FFC26).to_bytes(4, sys.byteorder)
_RECORD = np.dtype([("start", np.int64), ("end", np.int64), ("value", np.float64)])


@contextmanager
def _failures() -> Iterator[None]:
    """Report pybigtools' failures as OSError. Some are Rust's panic, which is no Exception."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ not in ("BBIReadError", "RuntimeError", "PanicException"):
            raise
        raise OSError(str(error)) from None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # Given a name, pybigtools would go by its suffix, and could take it for a web address.
    with path.open("rb") as stream, _failures(), pybigtools.open(stream) as file:
        if not file.is_bigwig:
            raise ValueError("This is a bigBed file. Convert it with bigBedToBed.")
        yield file


def bigwig_lengths(path: Path) -> dict[str, int]:
    """Return the lengths of a file's chromosomes."""
    with _opened(path) as file:
        return dict(file.chroms())


def read_bigwig(path: Path, chroms: list[str]) -> Intervals:
    """Return every interval of these chromosomes."""
    with _opened(path) as file:
        parts = [np.fromiter(file.records(chrom), _RECORD) for chrom in chroms]
    codes = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    rows = np.concatenate([np.empty(0, _RECORD), *parts])
    return Intervals(chroms, codes, rows["start"], rows["end"], rows["value"])


def bigwig_means(path: Path, bins: Intervals) -> Floats:
    """Return each bin's mean over the bases that have a value, without holding the intervals."""
    with _opened(path) as file, tempfile.TemporaryDirectory() as folder:
        write_rows(
            bed := Path(folder) / "bins.bed",
            [np.array(bins.names)[bins.codes], bins.start, bins.end],
        )
        return np.fromiter(file.average_over_bed(str(bed)), np.float64)


def write_track(path: str | os.PathLike[str], track: Intervals, lengths: Mapping[str, int]) -> None:
    """Write sorted intervals with their values."""
    assert track.value is not None
    rows = track.by_chrom()
    records = (
        (chrom, *record)
        for chrom in sorted(rows)
        for record in zip(
            *(each[rows[chrom]].tolist() for each in (track.start, track.end, track.value)),
            strict=True,
        )
    )
    with atomic_path(path) as scratch, _failures():
        named = scratch.with_name("track.bw")  # pybigtools goes by the suffix
        pybigtools.open(str(named), "w").write(dict(lengths), records)
        # It returns from some failed writes as if all were well, but writes the two marks last.
        with named.open("rb") as file:
            first = file.read(4)
            file.seek(max(0, named.stat().st_size - 4))
            if not first == file.read() == _MARK:
                raise OSError(f"Cannot write all of {scratch.name}. Is the disk full?")
        named.replace(scratch)
