"""Errors that name the file and the cause."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from zlib_ng import zlib_ng

NOT_TEXT = "This is not UTF-8 text. Save it as a UTF-8 table or, if it is gzipped, name it .gz."


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{path}: {NOT_TEXT}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except (OSError, EOFError, zlib_ng.error) as error:
        raise ValueError(
            f"{path}: The file is truncated or damaged ({error}). Copy or make it again."
        ) from None
