"""What the Hi-C functions share: bins, regions, domains, weights and tracks."""
