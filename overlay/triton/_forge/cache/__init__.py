"""The kernel cache: where entries lie, whether they are intact, and how they travel. See docs/internals/triton.md."""
