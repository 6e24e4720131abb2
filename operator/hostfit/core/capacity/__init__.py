"""How many more of a pod fit a cluster, and what keeps more from fitting."""
