"""A long, seeded run of churn and faults on the lab. `make soak` starts it."""
