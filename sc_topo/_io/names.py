"""What the names of files say."""

from pathlib import Path


def kind_of(path: Path) -> str:
    """Return the suffix that tells a file's format, in lower case."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
