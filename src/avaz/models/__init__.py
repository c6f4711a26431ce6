"""Each network, defined once over the operations in `ops`."""
