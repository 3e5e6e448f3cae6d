"""Array code. Nothing here knows AnnData or scanpy."""
