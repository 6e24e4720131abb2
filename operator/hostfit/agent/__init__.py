"""The agent: one process on each selected node, for all resources."""
