"""Benchmarks. Each prints Markdown tables and keeps its costly inputs under `build/`."""
