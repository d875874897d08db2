"""triton-doctor: says why Triton does not start. It writes nothing, and imports neither Triton nor PyTorch."""
