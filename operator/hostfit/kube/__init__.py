"""Talking to the API server: one client, one way to watch, one way to write status."""
