"""The loop that timed candidates in the order in which threads finished them."""

import math

from triton._forge._v0_1 import retire

__getattr__ = retire(__name__, "Overlap")

FAILED = (math.inf,) * 3
