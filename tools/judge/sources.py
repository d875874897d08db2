"""Kernels that exist only as text."""

import hashlib
import linecache


def define(source, name):
    """Runs `source` as a module, and gives its member `name`. Triton reads a kernel's text through linecache."""
    file = f"generated_{hashlib.sha256(source.encode()).hexdigest()[:12]}.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"__name__": file.removesuffix(".py")}
    exec(compile(source, file, "exec"), scope)
    return scope[name]
