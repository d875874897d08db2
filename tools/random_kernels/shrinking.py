"""Cuts a failing kernel down."""

import ast
import dataclasses


def shrunk(kernel, fails):
    """Drops each statement, last first, without which `fails(kernel)` still holds."""
    module = ast.parse(kernel.source)
    bodies = [body for node in ast.walk(module.body[-1]) for body in _bodies(node)]
    # A loop may not end without its `i += 1`.
    statements = [(each, body) for body in bodies for each in body if not isinstance(each, ast.AugAssign)]
    for statement, body in sorted(statements, key=lambda each: -each[0].lineno):
        before = list(body)
        body[:] = [each for each in body if each is not statement] or [ast.Pass()]
        if fails(smaller := dataclasses.replace(kernel, source=ast.unparse(module) + "\n")):
            kernel = smaller
        else:
            body[:] = before
    return kernel


def _bodies(node):
    return [getattr(node, field, []) for field in ("body", "orelse")] if isinstance(node, ast.stmt) else []
