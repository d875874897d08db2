"""Writes a kernel as Metal Shading Language (MSL). emitter.py walks the kernel, and calls on the other modules."""
