"""Quicker autotuning: candidates compile in parallel, and losers take little time. See docs/internals/triton.md."""

import os

# The modules that earlier releases had here.
__path__.append(os.path.join(os.path.dirname(__path__[0]), "_v0_1", "tuning"))
