"""Judges one kernel launch: what the Metal backend leaves in memory, against what Triton's interpreter does."""
