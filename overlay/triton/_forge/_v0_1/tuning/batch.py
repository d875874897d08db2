"""The threads' batch of compilations."""

from triton._forge._v0_1 import retire

__getattr__ = retire(__name__, "Batch", "compiling")

MODULE_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "waves_per_eu", "matrix_instr_nonkdim", "kpack")
