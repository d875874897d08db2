"""A Triton backend for Apple GPUs, which lowers TTIR to Metal Shading Language."""

import os

# Python looks there for any submodule that it does not find here, and finds the facades of release 0.1.
__path__.append(os.path.join(os.path.dirname(__file__), "_v0_1", "paths"))
