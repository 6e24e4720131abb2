"""Benchmarks. `python -m tests.bench --help` lists the suites."""

import os

# grpcio would log each connection that a benchmark ends on purpose.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
