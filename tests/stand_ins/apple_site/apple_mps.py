"""A stand-in for PyTorch's MPS device, under the real torch.mps: CPU tensors marked as "mps", and the CPU stand-in.

A kernel's call follows _mps_MetalKernel in PyTorch's torch/csrc/mps/Module.cpp, and compile errors follow
MetalShaderLibrary::compileLibrary in aten/src/ATen/native/mps/OperationUtils.mm.
"""

import ctypes
from types import SimpleNamespace

import numpy as np
import torch

from triton_smoke.metal import cpu_stand_in

compiled = []  # every source that reached the compiler


def on_mps(value):
    return isinstance(value, torch.Tensor) and getattr(value.untyped_storage(), "on_mps", False)


class Device(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        from_mps = any(map(on_mps, arguments))
        if from_mps and function == torch.Tensor.device.__get__:
            return torch.device("mps", 0)
        if from_mps and function is torch.Tensor.cpu:
            return arguments[0].clone()
        if from_mps and function is torch.Tensor.numpy:
            raise TypeError("can't convert mps:0 device type tensor to numpy")
        if to_mps := str(options.get("device")).startswith("mps"):
            options["device"] = "cpu"
        result = function(*arguments, **options)
        if (from_mps or to_mps) and isinstance(result, torch.Tensor):
            result.untyped_storage().on_mps = True
        return result


class Kernel:
    max_threads_per_threadgroup = cpu_stand_in.MAX_THREADS

    def __init__(self, run):
        self.run = run

    def __call__(self, *arguments, threads, group_size):
        if np.size(threads) != np.size(group_size):
            raise RuntimeError("Expected threads->size() == group_size->size() to be true")
        self.run(*map(self.bind, arguments), threads=threads, group_size=group_size)

    @staticmethod
    def bind(argument):
        if on_mps(argument):
            return np.ctypeslib.as_array((ctypes.c_uint8 * 1).from_address(argument.data_ptr()))
        if isinstance(argument, int | float):
            return argument
        raise RuntimeError("Unsupported argument type")


def compile_shader(source):
    compiled.append(source.encode("ascii"))  # it is read with NSASCIIStringEncoding
    return SimpleNamespace(**{name: Kernel(run) for name, run in vars(cpu_stand_in.compile_shader(source)).items()})


def install(mac):
    macos = tuple(map(int, mac["macos"].split(".")))
    torch._C._mps_is_available = lambda: True
    torch._C._mps_get_name = lambda: f"stand-in for {mac['chip']}"
    torch._C._mps_is_on_macos_or_newer = lambda *version: macos >= version
    torch._C._mps_deviceSynchronize = lambda: None
    torch._C._mps_compileShader = compile_shader
    Device().__enter__()
