"""GC content of bins, from a genome's sequence."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from anndata import AnnData

from sc_topo._genome.assembly import other_assembly, true_lengths
from sc_topo._genome.bins import chromosomes
from sc_topo._io.errors import naming
from sc_topo._io.names import kind_of
from sc_topo._logging import listing
from sc_topo.core.chroms import chrom_key
from sc_topo.core.types import Floats


def is_fasta(path: Path) -> bool:
    """Return whether a file is named like FASTA, compressed or not."""
    return kind_of(path) in (".fa", ".fasta", ".fna")


def gc_content(bins: AnnData, path: Path) -> Floats:
    """Return the share of G and C among each bin's known bases, NaN where all are N."""
    wanted = {chrom_key(each.chrom): each for each in chromosomes(bins)}
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    result, lengths = np.full(bins.n_obs, np.nan), true_lengths(bins)
    path.stat()  # pysam would report a missing file as a damaged one
    with naming(path):
        for key, sequence in _sequences(path, set(wanted)):
            each = wanted[key]
            if abs(lengths.get(each.chrom, len(sequence)) - len(sequence)) > 1:
                raise other_assembly(each.chrom, len(sequence), lengths[each.chrom])
            if start[each.stop - 1] >= len(sequence):
                raise ValueError(
                    f"{each.chrom} has {len(sequence):,} bases, but the map has a bin at "
                    f"{start[each.stop - 1]:,}. Use the map's assembly."
                )
            for row in range(each.first, each.stop):
                piece = sequence[start[row] : end[row]].encode()
                bases = np.frombuffer(piece, np.uint8) | 0x20  # lower case
                a, c, g, t = (np.count_nonzero(bases == base) for base in b"acgt")
                if a + c + g + t:
                    result[row] = (c + g) / (a + c + g + t)
        if np.isnan(result).all():
            names = listing(each.chrom for each in wanted.values())
            raise ValueError(f"There is no sequence for any of the map's chromosomes: {names}.")
    return result


def _sequences(path: Path, keys: set[str]) -> Iterator[tuple[str, str]]:
    try:
        import pysam
    except ImportError:
        raise ImportError("Reading FASTA needs pysam: pip install 'scanpy-topo[fasta]'") from None
    # Without an index the file is streamed: making one needs a writable folder, and bgzip.
    if path.with_name(path.name + ".fai").exists():
        with pysam.FastaFile(str(path)) as genome:
            for name in genome.references:
                if chrom_key(name) in keys:
                    yield chrom_key(name), genome.fetch(name)
    else:
        with pysam.FastxFile(str(path)) as records:
            for record in records:
                if chrom_key(record.name) in keys:
                    yield chrom_key(record.name), record.sequence
