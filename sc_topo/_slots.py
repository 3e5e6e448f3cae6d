"""Writing a result into an AnnData: all of it, or nothing."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from anndata import AnnData


def check_key(key: object) -> None:
    """Refuse a `key_added` that h5ad or zarr could not store."""
    if not isinstance(key, str) or not key.strip(".") or "/" in key or "\\" in key:
        raise ValueError(f"key_added must be a name without slashes; got {key!r}.")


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
    obsp: Mapping[str, Any] | None = None,
    uns: Mapping[str, Any] | None = None,
    stale: Iterable[str] = (),
) -> None:
    """Write the slots, after removing the `stale` ones that an earlier run left.

    The colours and dendrogram of a replaced or removed column go with it. If anything fails,
    Ctrl-C included, `adata` is put back as it was.
    """
    obs, obsp, uns, stale = obs or {}, obsp or {}, uns or {}, list(stale)
    if adata.is_view:
        if adata.isbacked:
            raise ValueError(
                "A subset of a backed AnnData cannot hold results. Call .to_memory() on it first."
            )
        adata.uns = dict(adata.uns)  # any assignment turns a view into an object of its own
    before = adata.obs.copy(deep=False), dict(adata.obsp), dict(adata.uns)
    try:
        for name in [*stale, *obs]:
            adata.uns.pop(f"{name}_colors", None)
            adata.uns.pop(f"dendrogram_{name}", None)
        for name in stale:
            if name in adata.obs and name not in obs:
                del adata.obs[name]
            if name in adata.obsp:
                del adata.obsp[name]
        for name, column in obs.items():
            adata.obs[name] = column
        adata.obsp.update(obsp)
        adata.uns.update(uns)
    except BaseException:
        adata.obs, adata.obsp, adata.uns = before
        raise
