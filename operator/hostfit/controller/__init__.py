"""The operator: the only process that imports kopf."""
