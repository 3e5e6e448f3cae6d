"""Making the plugin reachable through scanpy's own namespaces."""


def register() -> None:
    """Add `sc.tl.tec_u` and `sc.pl.tec_tree` to scanpy, for the rest of the process."""
    import scanpy as sc

    from sc_topo import pl, tl

    sc.tl.tec_u = tl.tec_u
    sc.pl.tec_tree = pl.tec_tree
