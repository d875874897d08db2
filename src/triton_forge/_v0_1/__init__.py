"""What the releases of version 0.1.0 offered to Python callers, forwarded to today's code.

`names` says where each old module and name is now, and `importer` makes that work. A function or class that took other
arguments is written out in `jobs`, `patches`, `pins`, `plans` or `steps`. Nothing outside imports those.
"""
