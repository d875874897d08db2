"""Random kernels through the Metal backend, against Triton's interpreter. A seed always gives the same kernel.

Results are compared exactly. Integers wrap, and floats hold whole numbers whose size is tracked, so that no order of
additions can round. Only functions such as exp get a tolerance, and their results feed nothing else.
"""
