"""Finding the rows of a long stream that repeat an earlier one."""

import numpy as np
from numpy.typing import NDArray

from sc_topo.core.jit import kernel
from sc_topo.core.types import Bools, Ints

#: How many fingerprints are remembered, which takes up to 256 MB.
MEMORY = 1 << 24
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Repeats:
    """Remembers the first `MEMORY` different rows by 64-bit fingerprints, then starts afresh.

    The answer does not depend on how the stream is cut into calls. A repeat of the row just
    before it is always found, so a sorted stream may be of any length.
    """

    def __init__(self) -> None:
        self._table, self._count = np.zeros(1 << 10, np.uint64), 0

    def among(self, seeds: Ints, offsets: NDArray[np.int32], text: NDArray[np.uint8]) -> Bools:
        """Return which rows were seen before. Each is a number, and a piece of `text`."""
        needed = 2 * min(MEMORY, self._count + len(seeds))
        if needed > len(self._table):
            known = self._table[self._table != 0]
            self._table = np.zeros(1 << (needed - 1).bit_length(), np.uint64)
            _insert(known, self._table, 0, MEMORY, np.empty(len(known), bool))
        prints, seen = seeds.astype(np.uint64), np.empty(len(seeds), bool)
        _fingerprint(prints, offsets, text)
        self._count = _insert(prints, self._table, self._count, MEMORY, seen)
        return seen


@kernel
def _fingerprint(
    prints: NDArray[np.uint64], offsets: NDArray[np.int32], text: NDArray[np.uint8]
) -> None:
    for row in range(len(prints)):
        value = prints[row] * _MIX
        for byte in text[offsets[row] : offsets[row + 1]]:
            value = (value ^ (value >> np.uint64(32)) ^ byte) * _MIX
        prints[row] = (value ^ (value >> np.uint64(32))) or np.uint64(1)  # 0 is an empty slot


@kernel
def _insert(
    prints: NDArray[np.uint64], table: NDArray[np.uint64], count: int, limit: int, seen: Bools
) -> int:
    """Add fingerprints to a hash table that holds `count`, and return the new count."""
    mask = np.uint64(len(table) - 1)
    for row, value in enumerate(prints):
        slot = value & mask
        while table[slot] != 0 and table[slot] != value:
            slot = (slot + np.uint64(1)) & mask
        seen[row] = table[slot] == value
        if not seen[row]:
            if count == limit:
                table[:], count, slot = 0, 0, value & mask
            table[slot] = value
            count += 1
    return count
