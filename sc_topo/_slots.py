"""Writing a result into an AnnData: all of it, or nothing."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, cast

from anndata import AnnData


def check_key(key: object) -> None:
    """Refuse a `key_added` that h5ad or zarr could not store."""
    if not isinstance(key, str) or not key.strip(".") or "/" in key or "\\" in key:
        raise ValueError(f"key_added must be a name without slashes; got {key!r}.")


def check_count(
    name: str, value: object, least: int = 1, most: float = math.inf, *, optional: bool = False
) -> None:
    """Refuse an option that is not a whole number from `least` to `most`, or `None` if optional."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and least <= cast("int", value) <= most) and not (optional and value is None):
        span = f", {least} or more" if most == math.inf else f" from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number{span}; got {value!r}.")


def lookup(adata: AnnData, slot: str, key: str) -> Any:
    """Return `adata.<slot>[key]`, or raise a KeyError that lists the keys that exist."""
    mapping = getattr(adata, slot)
    if key not in mapping:
        raise KeyError(f"adata.{slot} has no {key!r}. It has: {list(mapping)}.")
    return mapping[key]


def copy_of(adata: AnnData) -> AnnData:
    """Return the object that `copy=True` writes to."""
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def params(**values: Any) -> dict[str, Any]:
    """Return the options to record, without those that were `None`."""
    return {name: value for name, value in values.items() if value is not None}


def level_columns(adata: AnnData, key: str) -> list[str]:
    """Return the `obs` columns `<key>_level_<n>`, coarse to fine."""
    pattern = re.compile(rf"{re.escape(key)}_level_\d+")
    names = [name for name in adata.obs if pattern.fullmatch(str(name))]
    return sorted(names, key=lambda name: int(name.rsplit("_", 1)[1]))


def write_slots(
    adata: AnnData,
    *,
    obs: Mapping[str, Any] | None = None,
    stale: Iterable[str] = (),
    **mappings: Mapping[str, Any],
) -> None:
    """Write `obs` and `mappings` such as `uns` or `obsp`, and drop an earlier run's `stale` slots.

    The colours and dendrogram of a replaced or removed column go with it. If anything fails,
    Ctrl-C included, `adata` is put back as it was.
    """
    obs, stale = obs or {}, list(stale)
    if adata.is_view:
        if adata.isbacked:
            raise ValueError(
                "A subset of a backed AnnData cannot hold results. Call .to_memory() on it first."
            )
        adata.uns = dict(adata.uns)  # any assignment turns a view into an object of its own
    before = {slot: dict(getattr(adata, slot)) for slot in {"obsp", "uns", *mappings}}
    before["obs"] = adata.obs.copy(deep=False)
    try:
        for name in [*stale, *obs]:
            adata.uns.pop(f"{name}_colors", None)
            adata.uns.pop(f"dendrogram_{name}", None)
        for name in stale:
            if name in adata.obs and name not in obs:
                del adata.obs[name]
            if name in adata.obsp:
                del adata.obsp[name]
            adata.uns.pop(name, None)
        for name, column in obs.items():
            adata.obs[name] = column
        for slot, values in mappings.items():
            getattr(adata, slot).update(values)
    except BaseException:
        for slot, values in before.items():
            setattr(adata, slot, values)
        raise
