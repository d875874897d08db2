"""Measures our Triton against others, side by side. docs/benchmarks.md gives the method and the results."""
