"""Measures our Triton against others, side by side. docs/performance.md gives the method and the results."""
