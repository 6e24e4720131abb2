"""Benchmarks. `python -m tests.bench --help` lists the suites."""
