"""Writing HDF5 files without a crash when the disk fills."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

#: HDF5 reads its own tables back, and they are smaller than this. Lost data it never misses.
_KEPT_BYTES = 1 << 17


class _Forgiving(io.FileIO):
    """A file that notes a failed write, and goes on in memory. HDF5 would crash on the failure."""

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.error: OSError | None = None
        self._unwritten: dict[int, bytes] = {}

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        start = self.tell()
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        if self.error and len(whole) <= _KEPT_BYTES:
            self._unwritten.pop(start, None)  # so that the latest comes last
            self._unwritten[start] = bytes(whole)
        return len(whole)

    def readinto(self, buffer: Any, /) -> int:
        view, start = memoryview(buffer).cast("B"), self.tell()
        done = super().readinto(view) or 0
        view[done:] = bytes(len(view) - done)
        for at, data in self._unwritten.items():
            if (low := max(at, start)) < (high := min(at + len(data), start + len(view))):
                view[low - start : high - start] = data[low - at : high - at]
        return len(view)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0


@contextmanager
def writing_hdf5(path: Path, mode: str = "w") -> Iterator[h5py.File]:
    """Yield a new HDF5 file, or with `mode="r+"` an old one. A failed write raises at the end."""
    with _Forgiving(path, "w+" if mode == "w" else "r+") as stream:
        try:
            with h5py.File(stream, mode) as file:
                yield file
        except Exception:
            if not stream.error:  # else it only follows from the failed write
                raise
    if stream.error:
        raise OSError(f"Cannot write {path.name}: {stream.error.strerror}. Free some space.")
