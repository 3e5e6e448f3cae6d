"""One module for each kind of contact file. Each opens its file as a `StoredMap`."""
