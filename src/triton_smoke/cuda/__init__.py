"""The smoke tests for NVIDIA GPUs."""
