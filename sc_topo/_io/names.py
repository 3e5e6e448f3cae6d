"""What the names of files say. This imports no scientific library, as the commands load it."""

import re
from contextlib import suppress
from pathlib import Path

BIGWIG = (".bw", ".bigwig")
_COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def compression_of(path: Path) -> str | None:
    """Return Arrow's name for the compression that a file's last suffix stands for."""
    return _COMPRESSIONS.get(path.suffix.lower())


def kind_of(path: Path) -> str:
    """Return the suffix that tells a file's format, in lower case."""
    return (Path(path.stem) if compression_of(path) else path).suffix.lower()


def file_of(uri: object) -> Path:
    """Return the file of a name such as `map.mcool::resolutions/5000` or `track.tsv::GC`."""
    return Path(str(uri).partition("::")[0]).expanduser()


def matrix_files(path: Path) -> tuple[Path, Path, Path]:
    """Return the matrix, features and barcodes of a 10x folder, or of a Matrix Market file."""
    within = [*path.glob("*.mtx*")] or [*path.glob("*/*.mtx*")] if path.is_dir() else [path]
    matrices = sorted(each for each in within if kind_of(each) == ".mtx")
    if len(matrices) != 1:
        found = ", ".join(each.name for each in matrices) or "none"
        raise ValueError(f"Expected one .mtx file, and found {found}. Name the file to read.")
    matrix = matrices[0]
    return matrix, _beside(matrix, "features", "genes"), _beside(matrix, "barcodes", "cells")


def _beside(matrix: Path, *roles: str) -> Path:
    """Return the table with a role in its name. Of several, the rest must be as in the matrix's."""

    def rest(path: Path) -> set[str]:
        name = re.sub("|".join(["matrix", "counts", *roles]), "_", path.name.lower())
        return set(re.split(r"[\W_]+", name)) - {"", "tsv", "csv", "txt", "gz"}

    tables = sorted(f for f in matrix.parent.iterdir() if kind_of(f) in (".tsv", ".csv", ".txt"))
    found = [path for role in roles for path in tables if role in path.name.lower()]
    fitting = [path for path in found if rest(path) <= rest(matrix) or len(found) == 1]
    if not fitting:
        raise ValueError(f"There is no {roles[0]}.tsv that goes with {matrix.name}. Add it.")
    return max(fitting, key=lambda path: len(rest(path)))


def files_read_with(uri: object) -> list[Path]:
    """Return an input, and every other file that reading it may open."""
    path = file_of(uri)
    found = [path, *(path.rglob("*") if path.is_dir() else ())]
    if kind_of(path) == ".mtx":
        with suppress(ValueError, OSError):  # the reader will say what is missing
            found += matrix_files(path)
    return [*found, *(Path(f"{path}{index}") for index in (".fai", ".gzi"))]
