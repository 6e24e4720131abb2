"""Local volumes: what claims need, which disks they get, and the orders that follow."""
