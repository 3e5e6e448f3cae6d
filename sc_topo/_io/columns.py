"""The formats that list contacts, each as a list of columns, and telling which one a file has."""

import re
from collections.abc import Sequence

from sc_topo._io.text import MISSING, Table, kind
from sc_topo._logging import listing

_JUICER = "flag chrom1 pos1 number flag chrom2 pos2 number"
_BEDPE = "chrom1 pos1 end1 chrom2 pos2 end2"
#: Each format's columns, tried in this order. `-` may hold anything, and `...` any more columns.
FORMATS = {
    "validpairs": ["read chrom1 pos1 strand chrom2 pos2 strand ..."],
    "juicer": [
        f"{_JUICER} number - - number - - read ...",
        f"{_JUICER} number - - number ...",
        f"read {_JUICER} number number",
        f"{_JUICER} count",
        _JUICER,
    ],
    "binned": [f"{_BEDPE} count", "chrom1 pos1 chrom2 pos2 count"],
    "bedpe": [f"{_BEDPE} read - strand strand ...", f"{_BEDPE} - -", f"{_BEDPE} -", _BEDPE],
    "pairs": [
        "read chrom1 pos1 chrom2 pos2 strand strand pair_type ...",
        "read chrom1 pos1 chrom2 pos2 strand strand ...",
        "read chrom1 pos1 chrom2 pos2",
        "chrom1 pos1 strand chrom2 pos2 strand",
        "chrom1 pos1 chrom2 pos2 count",
        "chrom1 pos1 chrom2 pos2",
    ],
    "dipc": ["chrom1 pos1 - chrom2 pos2 -"],
    "dump": ["pos1 pos2 count"],
    "hicpro": ["pos1 pos2 count"],
    "matrix": [],
}
#: What a header may call each column, the preferred name first.
_TITLES = {
    "chrom1": "chrom1 chr1 chromosome1 seqnames1",
    "chrom2": "chrom2 chr2 chromosome2 seqnames2",
    "pos1": "pos1 start1 bin1_id bin1 position1 x1 fragmentmid1",
    "pos2": "pos2 start2 bin2_id bin2 position2 y1 fragmentmid2",
    "end1": "end1 x2",
    "end2": "end2 y2",
    "count": "count counts value contacts if contactcount balanced",
    "read": "readid read_id readname read",
    "pair_type": "pair_type",
    "strand": "strand1 strand2 strand",
}
#: What the columns hold that are neither chromosomes nor numbers.
_VALUES = {
    "strand": r"[-+]",
    "flag": r"\d{1,4}(\.0)?|[-+]",
    "pair_type": r"[A-Za-z]{2}",
    "-": ".*",
    "read": ".*",
}
ASK = "Say what the columns hold with columns= (--columns), such as -,chrom1,pos1,chrom2,pos2,count"


def find_columns(
    table: Table, format: str | None, given: str | Sequence[str | None] | None
) -> tuple[dict[str, int], list[int]] | None:
    """Return where a list has what, and its unexplained columns of numbers; `None` if no list."""
    stated = [words for key, words in header_lines(table) if key == "columns"]
    names = [name.lower().lstrip("#") for name in (stated[0] if stated else table.header)]
    if given is not None:
        words = re.split(r"\s*,\s*|\s+", given.strip()) if isinstance(given, str) else given
        names = [str(word or "-").lower() for word in words]
        if unknown := set(names) - {"-", *" ".join(_TITLES.values()).split()}:
            raise ValueError(f"columns takes {listing(_TITLES)} or -, not {listing(unknown)}.")
    found = {
        role: names.index(name)
        for role, titles in _TITLES.items()
        for name in titles.split()[::-1]
        if name in names
    }
    if {"chrom1", "pos1", "chrom2", "pos2"} <= {*found} or {"pos1", "pos2", "count"} == {*found}:
        if table.sample and max(found.values()) >= table.width:
            raise ValueError(f"{len(names)} columns are named, but the rows have {table.width}.")
        settled = given or stated or "count" in found
        others = [i for i, name in enumerate(names) if not re.match("mapq|frag|strand", name)]
        return found, [] if settled else _numbers(table, set(others) - set(found.values()))
    if given is not None:
        raise ValueError("columns needs chrom1, pos1, chrom2 and pos2; or pos1, pos2 and count.")
    if not table.sample:
        return None
    present = table.without_row_names()
    for name in [format] if format else [name for name in FORMATS if name != "dipc"]:
        for layout in FORMATS[name]:
            roles = layout.removesuffix("...").split()
            others = [] if layout.endswith("...") else present[len(roles) :]
            if len(roles) <= len(present) and _fits(table, roles, present, sure=bool(format)):
                return dict(zip(roles, present, strict=False)), _numbers(table, set(others))
    if format not in (None, "matrix"):
        raise ValueError(f"These are not the columns of {format}: {table.sample[0][:9]}. {ASK}.")
    return None


def header_lines(table: Table) -> list[tuple[str, list[str]]]:
    """Return the key and the words of each `#key: ...` line."""
    fields = (line.lstrip("# ").partition(":") for line in table.remarks)
    return [(key.lower(), text.replace(table.separator[0], " ").split()) for key, _, text in fields]


def _numbers(table: Table, columns: set[int]) -> list[int]:
    present = set(table.without_row_names()) if table.sample else set()
    return [i for i in sorted(columns & present) if sum(map(kind, table.columns[i])) > 0]


def _fits(table: Table, roles: list[str], present: list[int], *, sure: bool) -> bool:
    """Return whether the sample has such columns. Unless `sure`, it must not be a matrix too."""
    values = {}
    for role, index in zip(roles, present, strict=False):
        values[role] = filled = set(table.columns[index]) - set(MISSING)
        if role in _VALUES:
            fits = all(re.fullmatch(_VALUES[role], value) for value in filled)
        else:
            fits = not filled <= {"+", "-"} if "chrom" in role else table.numeric[index]
        optional = role in ("read", "-") or (role == "count" and "." not in table.columns[index])
        if not (fits and (filled or optional)):
            return False
    if "chrom1" not in roles:
        return len(present) == 3
    one, other = (table.numeric[present[roles.index(role)]] for role in ("chrom1", "chrom2"))
    meet = bool(values["chrom1"] & values["chrom2"] - {"0"})
    is_tall = len(table.sample) > table.width + 1
    if sure or not (one or other):
        return sure or meet or is_tall
    # Numbered chromosomes look like counts, so then the rest must be unlike a matrix.
    numbered = all(len(name) < 3 or kind(name) < 0 for name in values["chrom1"] | values["chrom2"])
    far = any(max(map(len, values[role])) > 3 for role in ("pos1", "pos2"))
    return meet and numbered and far and (is_tall or not all(table.numeric[6:-1]))
