"""The one way in which cells are read, and batches of them are run on workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import h5py
import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.sources import MapRef, Source, list_cells
from sc_topo._genome.streams import (
    OtherBinsError,
    Reading,
    Stream,
    open_stream,
    require_far_contacts,
    unite,
)
from sc_topo._io.names import file_of
from sc_topo._io.stored import Pixels
from sc_topo._logging import listing, log, progress
from sc_topo.core.parallel import check_executor, spread, worker_count
from sc_topo.core.types import Bools, Ints

Item = TypeVar("Item")
Result = TypeVar("Result")

#: A contact over this many base pairs or more is far.
FAR = 2_000_000
#: The most values in a result of cells by features.
MAX_ENTRIES = 2_000_000_000
# Rough times in seconds. They decide how work is divided, and never what comes of it.
_PER_CELL, _PER_BYTE, _PER_BATCH, _BRIEF = 1e-3, 2e-8, 0.25, 5.0
_NO_PIXELS: Pixels = (np.zeros(0, np.int32),) * 3  # type: ignore[assignment]


class Cell(NamedTuple):
    """One cell's contacts on the shared bins. A cell that could not be read has none."""

    pixels: Pixels
    usable: Bools
    error: str = ""


class CellReader:
    """Reads cells on a worker, and keeps an .scool open from one cell to the next."""

    def __init__(self, reading: Reading, frame: LoadedMap) -> None:
        self.reading, self.frame = reading, frame
        self.unseen: list[str] = []  #: The files that this worker could not find.
        self._files = ExitStack()
        self._scool: tuple[str, h5py.Group, h5py.Dataset, Stream] | None = None

    def read(self, ref: MapRef) -> Cell:
        """Return a cell. Whatever is wrong with it becomes its error."""
        try:
            usable, chunks = self._read(ref)
        except (MemoryError, OtherBinsError):
            raise
        except Exception as error:  # a damaged file can fail in any of the libraries that parse it
            if isinstance(error, FileNotFoundError | PermissionError):
                self.unseen.append(str(ref.map))
            return Cell(_NO_PIXELS, np.ones(len(self.frame.bins), bool), str(error) or repr(error))
        pixels: Any = (
            chunks[0]
            if len(chunks) == 1
            else map(np.concatenate, zip(_NO_PIXELS, *chunks, strict=True))
        )
        return Cell(tuple(pixels), usable)

    def close(self) -> None:
        """Close the .scool, if one is open."""
        self._scool = None
        self._files.close()

    def _read(self, ref: MapRef) -> tuple[Bools, list[Pixels]]:
        if ref.member is not None and self._scool is not None and self._scool[0] == ref.map:
            _, folder, starts, stream = self._scool
            cell = folder[ref.member]
            if _plain_starts(cell) == starts:
                return stream.usable, list(stream.pixels(cell))
        self.close()
        stream = self._files.enter_context(open_stream(ref, self.reading, self.frame))
        require_far_contacts(stream.frame, "Reading cells")
        if ref.member is not None:
            folder = self._files.enter_context(h5py.File(ref.map))["cells"]
            if (starts := _plain_starts(folder[ref.member])) is not None:
                self._scool = ref.map, folder, starts, stream
        return stream.usable, list(stream.pixels())


def _plain_starts(cell: h5py.Group) -> h5py.Dataset | None:
    """Return the column that cells with the same bins link to, unless the cell has weights."""
    bins = cell["bins"]
    return bins["start"] if len(bins) == 3 else None


class Cohort:
    """The cells of a study, and the workers that read them."""

    def __init__(self, source: Source, reading: Reading, n_jobs: int | None, executor: Any) -> None:
        worker_count(n_jobs)
        check_executor(executor)
        self.cells = list_cells(source)
        self._reading, self._n_jobs, self._executor = reading, n_jobs, executor

    def analyse(self, names: Sequence[str], analysis: Callable[[LoadedMap], Result]) -> Result:
        """Return `analysis(frame)`, for a frame that has the bins of all the named cells.

        The first cell's bins nearly always serve, which spares a pass over the others.
        """
        frame = self._first_frame(names)
        if frame.lengths:  # else the map ends at its last contact
            with suppress(OtherBinsError):
                return analysis(frame)
        found = self.run(_survey, frame, [[name] for name in names], label="Finding bins")
        for each in found:
            frame = _widened(frame, each)
        return analysis(frame)

    def run(
        self,
        work: Callable[[CellReader, list[list[MapRef]]], Result],
        frame: LoadedMap,
        groups: Sequence[Sequence[str]],
        *,
        label: str,
        seconds: float = 0,
    ) -> Iterator[Result]:
        """Yield `work(reader, batch)` for consecutive batches of the `groups` of cells.

        `seconds` is about how long a group takes once it is read. The batches, and so any sums,
        do not depend on the workers.
        """
        refs = [[self.cells[name] for name in names] for names in groups]
        total = self.reading_time() * sum(map(len, refs)) + seconds * len(refs)
        size = max(1, int(_PER_BATCH * len(refs) / total))
        batches = [refs[first : first + size] for first in range(0, len(refs), size)]
        job = partial(_on_worker, work, self._reading, frame)
        # Processes start slowly, and threads only queue for HDF5's lock. So brief work gets one
        # worker, unless the user or `joblib.parallel_config` asks for more.
        n_jobs = self._n_jobs or (effective_n_jobs(None) if total < _BRIEF else None)
        results = spread(job, batches, self._executor, n_jobs, is_brief=total < _BRIEF)
        with closing(results):
            for result, unseen in progress(results, total=len(batches), label=label, unit="batch"):
                _require_seen(unseen)
                if result is None:
                    raise OtherBinsError
                yield result

    def reading_time(self) -> float:
        """Return about how many seconds it takes to read one cell."""
        paths = {file_of(ref.map) for ref in self.cells.values() if isinstance(ref.map, str)}
        size = sum(path.stat().st_size for path in paths if path.is_file())
        return _PER_CELL + _PER_BYTE * size / len(self.cells)

    def _first_frame(self, names: Sequence[str]) -> LoadedMap:
        """Open the first cell that can be opened. If none can, the options are probably wrong."""
        first_error = None
        for name in names:
            try:
                with open_stream(self.cells[name], self._reading, strict=True) as stream:
                    require_far_contacts(stream.frame, "Reading cells")
                    return stream.frame
            except Exception as error:
                first_error = first_error or error
        raise first_error or ValueError("There are no cells.")


def _on_worker(
    work: Callable[[CellReader, Item], Result], reading: Reading, frame: LoadedMap, batch: Item
) -> tuple[Result | None, list[str]]:
    with closing(CellReader(reading, frame)) as reader, suppress(OtherBinsError):
        return work(reader, batch), reader.unseen
    return None, []


def _survey(reader: CellReader, batch: list[list[MapRef]]) -> LoadedMap:
    frame = reader.frame
    for (ref,) in batch:
        # What is wrong with a cell is reported when it is read.
        with suppress(ValueError, KeyError, OSError), open_stream(ref, reader.reading) as stream:
            frame = _widened(frame, stream.frame)
    return frame


def _widened(frame: LoadedMap, other: LoadedMap) -> LoadedMap:
    """Add the other's bins, unless they are of another size or assembly."""
    with suppress(ValueError):
        return unite([frame, other])
    return frame


def _require_seen(unseen: list[str]) -> None:
    """Tell a file that is missing from one that only the workers miss."""
    for path in map(file_of, unseen):
        try:
            path.open("rb").close()
        except OSError:
            continue
        raise FileNotFoundError(
            f"The workers cannot open {path}, though this process can. Put the files where every "
            "worker sees them under the same path, or run the cells on this machine."
        )


def depth_of(start: Ints, pixels: Pixels) -> dict[str, float]:
    """Return a cell's contacts, and the share of them that is far. `start` is that of each bin."""
    rows, columns, values = pixels
    total = float(values.sum())
    far = float((values * (start.take(columns) - start.take(rows) >= FAR)).sum())
    return {"n_contacts": total, "far_share": far / total if total else np.nan}


def require_room(n_rows: int, n_columns: int) -> None:
    """Refuse a result that is too large, before any memory is taken."""
    if n_rows * n_columns > MAX_ENTRIES:
        raise ValueError(
            f"{n_rows:,} cells by {n_columns:,} values are more than the limit of {MAX_ENTRIES:,} "
            "values. Give larger bins, fewer regions or fewer cells."
        )


def report_errors(errors: Mapping[str, str] | pd.Series, unit: str, where: str) -> None:
    """Warn once of the cells or groups that have an error, and say `where` they are listed."""
    if failed := {name: error for name, error in errors.items() if error}:
        log.warning(
            f"{len(failed):,} of {len(errors):,} {unit} have an error in {where}: "
            f"{listing(failed, 3)}. The first: {next(iter(failed.values()))}"
        )
