"""Chromosome names, which files spell in several ways."""

import re
from collections.abc import Iterable

#: The chromosome of a map that names none.
UNPLACED = "unplaced"


def match_chroms(names: Iterable[object], known: Iterable[object]) -> dict[str, str]:
    """Map each of `names` to its spelling in `known` (`1` to `chr1`), omitting the unmatched."""
    exact = [str(name) for name in known]
    loose = {chrom_key(name): name for name in reversed(exact)}
    present = set(exact)
    return {
        name: name if name in present else loose[chrom_key(name)]
        for name in map(str, names)
        if chrom_key(name) in loose
    }


def chrom_key(name: str) -> str:
    """Return what all spellings of a chromosome share."""
    plain = name.strip().lower().removeprefix("chr")
    return "m" if plain == "mt" else plain


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that chr2 comes before chr10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda m: m[0].zfill(20), name), name))
