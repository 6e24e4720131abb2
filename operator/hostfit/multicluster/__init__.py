"""The proxy scheduler, which sends pods to other clusters. It runs in the operator's process."""
