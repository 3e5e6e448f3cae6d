"""What the names of files say."""

from pathlib import Path


def kind_of(path: Path) -> str:
    """Return the suffix that tells a file's format, in lower case."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_of(uri: object) -> Path:
    """Return the file of a name such as `map.mcool::resolutions/5000` or `track.tsv::GC`."""
    return Path(str(uri).partition("::")[0]).expanduser()
