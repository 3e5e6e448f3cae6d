"""What the cell functions share: the stored tree, the embedding and the choice of graph."""
