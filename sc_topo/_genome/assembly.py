"""Telling from the chromosomes' lengths that a track is not of the map's assembly."""

from collections.abc import Mapping

from anndata import AnnData

from sc_topo._genome.bins import Region, chromosomes, contact_matrix, stated_lengths
from sc_topo._logging import listing, log
from sc_topo.core.chroms import match_chroms
from sc_topo.core.intervals import Intervals

#: Shorter chromosomes are not compared: the mitochondrion differs even within one assembly.
MIN_LENGTH = 1_000_000
#: Windows stop early if they miss this share of a chromosome at its end, and `MIN_LENGTH`.
EARLY = 0.02
#: Windows that span this share of a chromosome were meant for all of it.
WHOLE = 2 / 3


def true_lengths(bins: AnnData) -> dict[str, int]:
    """Return the lengths that the map's file gave, but not round ones, which were made up."""
    pairs = stated_lengths(bins).items()
    return {name: length for name, length in pairs if length >= MIN_LENGTH and not _round(length)}


def other_assembly(chrom: str, end: int, length: int, remedy: str = "") -> ValueError:
    """Return the error for a track whose chromosome does not end where the map's does."""
    return ValueError(
        f"The track's {chrom} ends at {end:,}, but the map's at {length:,}. "
        f"Use a track from the map's assembly{remedy}."
    )


def check_lengths(bins: AnnData, stated: Mapping[str, int]) -> None:
    """Refuse a track whose file gives the chromosomes other lengths than the map's."""
    lengths = true_lengths(bins)
    for chrom, name in match_chroms(lengths, stated).items():
        if abs(stated[name] - lengths[chrom]) > 1 and not _round(stated[name]):
            raise other_assembly(chrom, stated[name], lengths[chrom])


def check_assembly(bins: AnnData, track: Intervals) -> None:
    """Refuse sorted intervals whose chromosomes end elsewhere than the map's."""
    lengths, covered = true_lengths(bins), track.by_chrom()
    if not (spelling := match_chroms(lengths, covered)):
        return
    shared = [each for each in chromosomes(bins) if each.chrom in spelling]
    early, errors = [], []
    for each in shared:
        own, length = track[covered[spelling[each.chrom]]], lengths[each.chrom]
        widths, end = own.widths, int(own.end.max())
        span = end - own.start[0]
        # Peaks may be of one width too, but they are far apart.
        windows = len(own) >= 10 and (widths[:-1] == widths[0]).all() and 2 * widths.sum() > span
        # Windows that end on a shorter one were cut where their chromosome ends.
        cut = windows and widths[-1] < widths[0] and not _round(end)
        if own.start[-1] > length or (cut and abs(end - length) > 1):
            raise other_assembly(each.chrom, end, length)
        if windows and _has_contacts_past(bins, each, end + max(EARLY * length, MIN_LENGTH)):
            early.append(each.chrom)
            if span > WHOLE * length:
                remedy = ", or if it is meant to stop there, add windows of NA up to the end"
                errors.append(other_assembly(each.chrom, end, length, remedy))
    if 2 * len(errors) > len(shared):
        raise errors[0]
    if early:
        log.warning(f"The track covers only a part of {listing(early)}.")


def _has_contacts_past(bins: AnnData, region: Region, position: float) -> bool:
    """Ask the contacts and not the bins, since a track may leave out an unsequenced end."""
    first = region.first + bins.obs["end"].to_numpy()[region.rows].searchsorted(position, "right")
    if first == region.stop or "contacts" not in bins.obsp:
        return False
    indptr = contact_matrix(bins).indptr
    return bool(indptr[first] < indptr[region.stop])


def _round(position: int) -> bool:
    return position % 1000 in (0, 1, 999)
