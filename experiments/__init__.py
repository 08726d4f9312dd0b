"""The thesis's experiments, and benchmarks. Not installed."""
