"""What `hostfit doctor` finds wrong with a cluster, and the remedies."""
