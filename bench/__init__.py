"""Benchmarks. Run each from the repository's root, on an idle machine: `python -m bench.NAME`."""
