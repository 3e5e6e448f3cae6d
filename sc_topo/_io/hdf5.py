"""Writing HDF5 files without a crash when the disk fills."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


class _Forgiving(io.FileIO):
    """A file that notes a failed write and goes on. HDF5 crashes on closing one that failed."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = whole = memoryview(data).cast("B")
        with self._noting():
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        with self._noting():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = self.error or error


@contextmanager
def writing_hdf5(path: Path, mode: str = "w") -> Iterator[h5py.File]:
    """Yield a new HDF5 file, or with `mode="r+"` an old one. A failed write raises at the end."""
    with _Forgiving(path, "w+" if mode == "w" else "r+") as stream:
        try:
            with h5py.File(stream, mode) as file:
                yield file
        except Exception:
            if not stream.error:  # else HDF5 has missed what it wrote, which only follows from that
                raise
    if stream.error:
        raise OSError(f"Cannot write {path.name}: {stream.error.strerror}. Free some space.")
