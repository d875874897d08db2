"""Which variables a loop carries from one iteration to the next.

Upstream tries the body once, and carries the variables that have changed. After `a = b = x`, a trial of
`a, b = b, b + 1` leaves `a` as it was, so `a` is not carried and stays `x` for good. A backend may ask for the fix.
CUDA's and AMD's code stays upstream's, so there the user is warned.
"""

import ast
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from triton._forge import notices

OPTION = "carries_every_assigned_name"  # among a backend's codegen functions


def must_carry(builder: Any, loop: ast.AST, name: str) -> bool:
    """Whether `name` is carried although the trial left its value as it was."""
    return bool(builder.codegen_fns.get(OPTION)) and bool(_uses(loop, name, ast.Store))


def trial(find_carries: Callable[..., Any]) -> Callable[..., Any]:
    """The code of a trial is thrown away, so a loop within it is judged later, when it is generated in earnest."""

    @functools.wraps(find_carries)
    def marked(generator: Any, *arguments: Any, **options: Any) -> Any:
        before, generator.is_in_trial = getattr(generator, "is_in_trial", False), True
        try:
            return find_carries(generator, *arguments, **options)
        finally:
            generator.is_in_trial = before

    return marked


def warn_of_lost(generator: Any, loop: Any, before: Mapping[str, Any], carried: Collection[str]) -> None:
    """Called after the real body, in which the carried variables differ, and so does one that is assigned from them."""
    from triton.compiler.code_generator import _is_triton_value, flatten_values_to_ir

    if getattr(generator, "is_in_trial", False):
        return
    counter = getattr(getattr(loop, "target", None), "id", None)
    for name, old in before.items():
        new = generator.lscope.get(name, old)
        if new is old or name in carried or name == counter or not (_is_triton_value(old) and _is_triton_value(new)):
            continue
        if flatten_values_to_ir([old]) != flatten_values_to_ir([new]) and _may_be_read_later(generator, loop, name):
            line = generator.begin_line + min(each.lineno for each in _uses(loop, name, ast.Store) or [loop])
            notices.warn_once(
                f"{generator.file_name}:{line}: Triton's front end loses this assignment to `{name}`, so the kernel "
                f"may give wrong numbers. `{name}` enters the loop as the same value as another variable, and goes "
                f"back to it after each iteration. Give it its own before the loop, as with `{name} = {name} + 0`."
            )


def _may_be_read_later(generator: Any, loop: Any, name: str) -> bool:
    """False for a variable that each iteration assigns before it reads it, and that nothing after the loop reads."""
    statements = [loop.test, *loop.body] if isinstance(loop, ast.While) else loop.body
    first = next((each for each in statements if _uses(each, name, ast.expr_context)), None)
    if not isinstance(first, ast.Assign) or _uses(first, name, ast.Load):
        return True
    # Inside another loop, the lines above this one come after it too.
    after = generator.scf_stack[0].lineno if generator.scf_stack else loop.end_lineno
    lines = (read.lineno for read in _uses(generator.jit_fn.parse(), name, ast.Load))
    return any(line >= after and not loop.lineno <= line <= loop.end_lineno for line in lines)


def _uses(tree: ast.AST, name: str, kind: type) -> list[ast.Name]:
    names = (each for each in ast.walk(tree) if isinstance(each, ast.Name))
    return [each for each in names if each.id == name and isinstance(each.ctx, kind)]
