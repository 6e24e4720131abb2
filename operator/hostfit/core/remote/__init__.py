"""Decisions about pods in another cluster. There such a pod is a guest, and until it may start a candidate."""
