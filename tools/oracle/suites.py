"""The kernels on which the two cores are compared. A suite maps a name to a function that gives an ASTSource."""

import linecache
from functools import partial
from pathlib import Path

import triton
import triton.language as tl
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from tools.oracle import callees, snippets


def from_snippet(snippet):
    source = snippets.source(snippet)
    linecache.cache["snippet.py"] = (len(source), None, source.splitlines(keepends=True), "snippet.py")
    scope = dict(vars(callees))
    exec(compile(source, "snippet.py", "exec"), scope)
    return ASTSource(triton.jit(scope["kernel"]), snippets.SIGNATURE, attrs={(0,): [["tt.divisibility", 16]]})


def _of_snippets(texts):
    return {text: partial(from_snippet, text) for text in texts}


def features():
    return _of_snippets(snippets.FEATURES)


def mistakes():
    return _of_snippets(snippets.MISTAKES)


def sweep(step="1"):
    return _of_snippets(snippets.SWEEP[:: int(step)])


def random(count):
    from tools.random_kernels.generator import generate

    return {f"seed {seed}": lambda seed=seed: generate(seed).ast_source() for seed in range(int(count))}


def survey(directory):
    """The launches that the survey recorded, on whichever line: only their arguments matter here."""
    from tools.survey.recordings import Cache
    from triton_apple.backend.driver import MPSDriver
    from triton_apple.runtime.devices import CPUStandIn

    triton.runtime.driver.set_active(MPSDriver(CPUStandIn()))  # libraries ask for the device when they are imported
    recordings = [each for file in sorted(Path(directory).glob("*/*.gz")) for each in Cache.load(file)]
    return {recording.name: partial(_from_recording, recording) for recording in recordings}


def _from_recording(recording):
    function, signature, constants = recording.function(), {}, {}
    arguments = recording.launch.bound(lambda tensor: triton.MockTensor(tl.dtype(tensor.element)))
    for parameter in function.params:
        argument = arguments.get(parameter.name, parameter.default)
        kind = "constexpr" if parameter.is_constexpr else parameter.annotation_type or mangle_type(argument)
        signature[parameter.name] = kind
        if kind == "constexpr":
            constants[parameter.name] = argument
    return ASTSource(function, signature, constants)
