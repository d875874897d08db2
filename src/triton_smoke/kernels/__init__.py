"""Kernels that every backend must get right. Importing a module of this package imports Triton."""
