"""`hostfit volumes` and `hostfit release-node`."""
