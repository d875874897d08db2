"""The IR that TTIR is read into: its nodes, the table of its operations, and how it is read, built and printed."""
