"""Recorded launches, and the cache that holds them: one file for each case."""

import ast
import functools
import gzip
import hashlib
import importlib
import pickle
from dataclasses import dataclass
from pathlib import Path

import torch
import triton

from tools.judge.sources import define
from triton_apple.interpreter.launches import Answer, Launch

FORMAT = 3  # raise it when the interpreter's answers or these classes change
LIBRARIES = ("liger", "fla", "inductor", "conch", "gems")


@functools.cache
def cases_of(library):
    """By their names, such as liger/geglu/float32."""
    module = importlib.import_module(f"tools.survey.cases.{library}")
    return {
        f"{library}/{case.name}/{str(dtype).removeprefix('torch.')}": functools.partial(case.run, dtype)
        for case in module.CASES
        for dtype in case.dtypes
    }


@functools.cache
def prepare(library):
    """Makes the library importable."""
    getattr(importlib.import_module(f"tools.survey.cases.{library}"), "prepare", lambda: None)()


@dataclass(frozen=True)
class Recording:
    case: str
    kernel: str  # counts as one in the tally, whatever its tiles and types
    tiles: str
    module: str  # the name of the one that holds the kernel, or generated source
    member: str
    launch: Launch
    answer: Answer | str  # or why the interpreter has none

    @property
    def name(self):
        return f"{self.case} {self.kernel.rpartition(':')[2]}[{self.tiles}]"

    def function(self):
        prepare(self.case.partition("/")[0])
        if "\n" in self.module:
            found = define(self.module, self.member)
        else:
            found = getattr(importlib.import_module(self.module), self.member)
        while not isinstance(found, triton.JITFunction):  # an autotuner, or heuristics
            found = found.fn
        return found


@dataclass(frozen=True)
class Entry:
    """Names a recording without its data."""

    case: str
    index: int
    kernel: str
    name: str

    @property
    def library(self):
        return self.case.partition("/")[0]


@dataclass(frozen=True)
class Cache:
    root: Path

    def path(self, case):
        return self.root / _key(case.partition("/")[0]) / f"{case.replace('/', '.')}.gz"

    def read(self, case):
        return self.load(self.path(case))

    @staticmethod
    def load(path):
        with gzip.open(path) as file:
            pickle.load(file)  # the entries
            return pickle.load(file)

    def entries(self, case):
        with gzip.open(self.path(case)) as file:
            return pickle.load(file)

    def write(self, case, recordings):
        draft = self.path(case).with_suffix(".draft")
        draft.parent.mkdir(parents=True, exist_ok=True)
        entries = [Entry(case, index, each.kernel, each.name) for index, each in enumerate(recordings)]
        draft.write_bytes(gzip.compress(pickle.dumps(entries) + pickle.dumps(recordings), compresslevel=1))
        draft.replace(self.path(case))


@functools.cache
def _key(library):
    cases = ast.dump(ast.parse((Path(__file__).parent / "cases" / f"{library}.py").read_text()))
    inputs = (FORMAT, cases, torch.__version__, triton.__version__.partition("+")[0])
    return f"{library}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
