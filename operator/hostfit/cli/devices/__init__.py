"""`hostfit devices`."""
