"""Tests that compile real kernels with the Metal backend, and run them on the CPU stand-in."""
