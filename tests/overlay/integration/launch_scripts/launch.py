"""Launches a kernel on the stub driver, and prints as JSON what that took."""

import argparse
import ctypes
import hashlib
import json
import sys

parser = argparse.ArgumentParser()
parser.add_argument("--before", default="", help="Python to run before Triton is imported")
parser.add_argument("--after", default="", help="Python to run after it is imported")
parser.add_argument("--autotune", action="store_true")
options = parser.parse_args()

seen = {"programs": [], "opened": [], "compiled": 0, "timed": 0}


def watch(event, arguments):
    if event == "subprocess.Popen":
        seen["programs"].append([str(word) for word in arguments[1]])
    elif event == "open":
        seen["opened"].append(str(arguments[0]))


class Pointer:
    dtype = "float32"

    def data_ptr(self):
        return 4096


def count_compilation(*, cache_hit, **_):
    seen["compiled"] += not cache_hit


def timer(launch, quantiles):
    launch()
    seen["timed"] += 1
    return [float(seen["timed"])] * len(quantiles)


def main():
    exec(options.before, {"ctypes": ctypes})
    sys.addaudithook(watch)
    modules = set(sys.modules)
    import triton

    from triton_smoke.kernels.programs import vector_add

    exec(options.after, {"ctypes": ctypes, "triton": triton})
    triton.knobs.compilation.listener = count_compilation
    arguments = (Pointer(), Pointer(), Pointer(), 1000)
    if options.autotune:
        configs = [triton.Config({"BLOCK": block}) for block in (128, 256)]
        kernel = triton.autotune(configs, key=["n"], do_bench=timer, cache_results=True)(vector_add)[(8,)](*arguments)
    else:
        kernel = vector_add[(8,)](*arguments, BLOCK=128)
    seen["launches"] = ctypes.c_long.in_dll(ctypes.CDLL("libcuda.so.1"), "stub_launches").value
    seen["stream"] = ctypes.c_long.in_dll(ctypes.CDLL("libcuda.so.1"), "stub_stream").value
    seen["cubin"] = hashlib.sha256(kernel.asm["cubin"]).hexdigest()
    seen["files"] = list(kernel.metadata_group.values())
    seen["imported"] = sorted(set(sys.modules) - modules)
    print(json.dumps(seen))


main()
