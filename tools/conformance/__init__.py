"""Runs Triton's own language tests on the Metal backend. The tests are fetched or given, and never kept here."""
