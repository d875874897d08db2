"""Runs a case with the interpreter in place of a GPU, and keeps its launches. It rewires Triton for good, so it belongs
in a process of its own."""

import math
import re
import sys
from pathlib import Path

import numpy as np
import torch
import triton
from triton.runtime.autotuner import Autotuner

from tools.survey.recordings import Recording, cases_of, prepare
from triton_apple.interpreter.launches import TYPES, Launch, Tensor
from triton_apple.interpreter.running import interpret

ELEMENTS = {getattr(torch, name): element for element, name in TYPES.items()}


def record(case):
    recorder = _Recorder(case)
    triton.JITFunction.run = lambda *arguments, **named: recorder.launch(*arguments, **named)
    Autotuner.run = lambda *arguments, **named: recorder.tune(*arguments, **named)
    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True, warn_only=True)  # torch.empty then holds the same bytes each time
    prepare(library := case.partition("/")[0])
    cases_of(library)[case]()
    return list(recorder.recordings.values())


class _Recorder:
    def __init__(self, case):
        self.case, self.recordings, self.is_trial = case, {}, False

    def tune(self, tuner, /, *arguments, **named):
        """Tries the largest, middle and smallest tiles. The library goes on with the result of the last."""
        tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
        configs = tuner.prune_configs(named) if len(tuner.configs) > 1 else tuner.configs
        by_tiles = {}
        for config in sorted(configs, key=lambda each: abs(each.num_warps - 4)):
            by_tiles.setdefault(str(config.kwargs), config)
        by_size = sorted(by_tiles.values(), key=lambda each: math.prod(filter(None, _integers(each.kwargs).values())))
        for place in sorted({0, len(by_size) // 2, len(by_size) - 1}, reverse=True):
            tuner.best_config = config = by_size[place]
            self.is_trial = place > 0
            if config.pre_hook:
                config.pre_hook(tuner.nargs | named | config.all_kwargs())
            tuner.fn.run(*arguments, **named, **config.all_kwargs())

    def launch(self, kernel, /, *positional, grid, warmup, **named):
        defaults = {each.name: each.default for each in kernel.params if each.has_default}
        given = defaults | dict(zip(kernel.arg_names, positional, strict=False)) | named
        arguments = {name: given.pop(name) for name in kernel.arg_names}
        tiles = _integers({each.name: arguments[each.name] for each in kernel.params if each.is_constexpr})
        key = (kernel.fn, *tiles.values(), *(each for each in arguments.values() if type(each) is bool))
        if self.is_trial and key in self.recordings:
            return
        storages = {}
        described = {name: _described(value, storages) for name, value in arguments.items()}
        buffers = [buffer for _, buffer in storages.values()]
        grid = tuple(map(int, grid(arguments) if callable(grid) else grid))
        launch = Launch(grid, described, buffers, options=given)
        try:
            launch, answer = interpret(kernel, launch)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        else:
            for buffer, result, stored in zip(buffers, answer.buffers, answer.stored, strict=True):
                np.copyto(buffer, result, where=stored.astype(bool) & (not self.is_trial))
        self.recordings.setdefault(key, self._recording(kernel, tiles, launch, answer))

    def _recording(self, kernel, tiles, launch, answer):
        member, module = kernel.fn.__name__, kernel.fn.__module__
        identity = f"{module}:{member}"
        if hasattr(kernel, "generated"):  # the same kernel at each size of one model
            name, module = kernel.generated
            identity = re.sub(r"-\d+$", "", self.case.split("/")[1]) + f":{name}"
        elif module not in sys.modules:  # the library wrote it just now
            identity, module = f"{self.case.split('/')[1]}:{member}", _generated_source(kernel.fn)
        shown = ",".join(f"{name}={size}" for name, size in tiles.items() if re.search("^B|BLOCK|block|pad", name))
        return Recording(self.case, identity, shown, module, member, launch, answer)


def _generated_source(function):
    """FlagGems lends a generated module the globals of another, its name among them."""
    source = Path(function.__code__.co_filename).read_text()
    if lender := sys.modules.get(function.__globals__["__name__"]):
        names = ", ".join(name for name in vars(lender) if not name.startswith("__"))
        return f"from {lender.__name__} import {names}\n{source}"
    return source


def _integers(values):
    return {name: value for name, value in values.items() if type(value) is int}


def _described(value, storages):
    if isinstance(value, tuple):
        return tuple(_described(each, storages) for each in value)
    if not hasattr(value, "data_ptr"):
        return value
    if not torch.is_tensor(value):  # FlagGems' view that allows negative strides: a kernel sees only its pointer
        whole = value.unwrap().new_empty(0, dtype=value.dtype).set_(value.unwrap().untyped_storage())
        value = whole[(value.data_ptr() - whole.data_ptr()) // whole.itemsize :]
    storage = value.untyped_storage()
    whole = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
    index, _ = storages.setdefault(storage.data_ptr(), (len(storages), whole))
    return Tensor(index, ELEMENTS[value.dtype], value.storage_offset(), tuple(value.shape), value.stride())
