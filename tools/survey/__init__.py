"""Third-party kernels through the Metal backend.

Each library's own Python runs once, on CPU tensors and Triton's interpreter, and its launches are recorded with their
answers. A survey replays the recordings through the backend, so one failure hides no later kernel.
"""
