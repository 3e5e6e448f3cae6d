"""A/B compartments of one region's contact matrix. No module here forms a bins-by-bins array."""
