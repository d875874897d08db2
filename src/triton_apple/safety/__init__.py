"""Protects a launch on a real Mac from the faults of Apple's compiler and GPU, which cannot be tested for elsewhere."""
