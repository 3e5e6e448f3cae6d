"""Cluster scanpy's bundled blood cells, print the hierarchy and save a picture of it."""

import scanpy as sc

import sc_topo as st

adata = sc.datasets.pbmc68k_reduced()  # ships with scanpy, so nothing is downloaded
st.tl.tec_u(adata)
st.tl.split_markers(adata)

commonest = adata.obs.groupby("tec_u", observed=True)["bulk_labels"].agg(lambda x: x.mode()[0])
for node in st.get.hierarchy(adata).itertuples():
    if node.cluster in commonest:
        text = f"cluster {node.cluster}, mostly {commonest[node.cluster]}"
    else:
        text = f"split with support {node.support:.2f}"
    print(f"{'    ' * node.depth}{node.n_cells} cells: {text}")

ax = st.pl.tec_tree(adata, color="bulk_labels", show=False)
ax.figure.savefig("hierarchy.png", dpi=110, bbox_inches="tight")
print("Saved hierarchy.png")
