"""Makes Inductor write Triton for CPU tensors, with a GPU's tiles, and launch it as an ordinary kernel."""

import ast
import functools
import re
import types

import torch

from tools.judge.sources import define


def compiled(function, template=None):
    """`template` picks among the matmul templates' tiles: 0 is the first and 1 the last."""
    from torch._inductor import config, select_algorithm

    def choose(_cache, _name, choices, *_, **__):
        templates = [each for each in choices if isinstance(each, select_algorithm.TritonTemplateCaller)]
        choice = templates[round(template * (len(templates) - 1))]
        return choice.output_node(), choice

    _redirect()
    torch.compiler.reset()
    torch.use_deterministic_algorithms(False)  # or Inductor falls back to ATen for scans and scatters
    config.max_autotune_gemm = template is not None
    select_algorithm.AlgorithmSelectorCache.__call__ = choose
    return torch.compile(function, dynamic=False)


@functools.cache
def _redirect():
    from torch._inductor import async_compile, config, scheduler
    from torch._inductor.runtime import hints, triton_helpers

    config.cpu_backend, config.max_autotune_gemm_backends = "triton", "TRITON"
    config.force_disable_caches, config.compile_threads = True, 1
    torch.utils._triton.has_triton = scheduler.has_triton = lambda: True
    torch.utils._triton.triton_hash_with_backend = lambda: "survey"
    triton_helpers.set_driver_to_cpu = triton_helpers.set_driver_to_gpu = lambda: None
    gpu = hints.DeviceProperties("mps", 0, 10, "", max_threads_per_block=1024, warp_size=32)
    hints.DeviceProperties.create = staticmethod(lambda _device: gpu)
    async_compile.AsyncCompile.triton = _load


def _load(_compiler, name, source, device_str=None):
    from torch._inductor.codecache import PyCodeCache
    from torch._inductor.runtime.triton_heuristics import GridExpr

    tuner = getattr(PyCodeCache.load(source), name)
    config, meta = tuner.configs[0], tuner.inductor_meta
    kernel = define(bare := _without_heuristics(source), name)
    kernel.generated = re.sub(r"^triton_|fused_", "", name)[:60], bare

    def run(*arguments, **_):
        names = [*kernel.arg_names, *meta.get("extra_launcher_args", ())]
        values = dict(zip(names, arguments, strict=False)) | config.kwargs
        grid = GridExpr.from_meta(meta, config).eval_slow(values)
        asserts = meta.get("assert_indirect_indexing", True)
        options = {"num_warps": config.num_warps, "debug": asserts, "sanitize_overflow": False}
        kernel[grid](**{each: values[each] for each in kernel.arg_names}, **options)

    return types.SimpleNamespace(run=run)


def _without_heuristics(source):
    """The module's imports and functions, each decorated with `triton.jit` alone."""
    module = ast.parse(source)
    module.body = [node for node in module.body if not isinstance(node, ast.Expr)]
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = node.decorator_list[-1:]
    return ast.unparse(module) + "\n"
