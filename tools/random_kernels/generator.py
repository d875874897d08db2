"""From a seed to a kernel. Needs neither Triton nor NumPy."""

from tools.random_kernels.addressing import load
from tools.random_kernels.draft import Draft
from tools.random_kernels.kernels import RandomKernel
from tools.random_kernels.rules.control import statements, store_unused

IMPORTS = "import triton\nimport triton.language as tl\n"
PROGRAM = "tl.program_id(0) + tl.num_programs(0) * (tl.program_id(1) + tl.num_programs(1) * tl.program_id(2))"


def generate(seed):
    draft = Draft(seed)
    draft.line(f"pid = {'tl.program_id(0)' if draft.grid[1:] == (1, 1) else PROGRAM}")
    draft.offer(load(draft))
    statements(draft, draft.random.randint(2, 7))
    store_unused(draft)
    parameters = ", ".join([*(each.name for each in draft.buffers), *draft.aliases, *draft.scalars])
    kernel = "\n".join(["", "@triton.jit", f"def kernel({parameters}):", *draft.lines, ""])
    source = "\n".join([IMPORTS, *draft.functions.values(), kernel])
    return RandomKernel(seed, source, tuple(draft.buffers), draft.aliases, draft.scalars, draft.grid, draft.num_warps)
