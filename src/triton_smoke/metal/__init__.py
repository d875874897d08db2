"""The Metal suite, and the probe that says what this machine can do with Metal."""
