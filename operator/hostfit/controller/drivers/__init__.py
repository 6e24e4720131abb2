"""Cluster drivers: a TopologyPolicy's driver derives its install state, and says which nodes fall short of it."""
