"""The rewrites of the IR. lowering.py lists them in the order in which they run."""
