"""Errors that name the file and the cause."""

import csv
import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except (UnicodeError, csv.Error):
        raise ValueError(
            f"{path}: This is not a table in UTF-8 text. Save it as one or, if it is gzipped, "
            "end its name with .gz."
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except (OSError, EOFError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EAGAIN or "file is already open" in str(error):
            cause = "The file is locked, as a program has it open for writing. Close it there."
        elif number and "lock" in str(error).split():
            cause = "Its file system cannot lock files. Set HDF5_USE_FILE_LOCKING=FALSE."
        elif number and number != errno.EINVAL:
            cause = f"The system could not read the file: {os.strerror(number)}."
        else:
            cause = f"The file is truncated or damaged ({error}). Copy or make it again."
        raise ValueError(f"{path}: {cause}") from None


@contextmanager
def expecting(kind: str) -> Iterator[None]:
    """Say that a file is not of this kind, which anndata and scanpy report in many ways."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:
        if "No read method registered" in str(error):
            raise ValueError("A newer anndata wrote this file. Upgrade anndata.") from None
        raise ValueError(f"This is no {kind} file ({error}).") from None
