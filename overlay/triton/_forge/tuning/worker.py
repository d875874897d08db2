"""Compiles one candidate from its IR into the kernel cache, in a process that ends afterwards."""

import logging
import os
import pickle
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from triton import compiler, knobs
from triton._C.libtriton import ir
from triton._forge import heap, oserrors
from triton._forge.cache import claims
from triton._forge.tuning.front_end import Compilation

RESULT = "result"


class Settings(NamedTuple):
    """What the program can change, from one candidate to the next, of how a kernel is compiled."""

    environment: dict[str, str]
    knobs: dict[tuple[str, str], object]
    directory: str

    @classmethod
    def current(cls) -> "Settings":
        chosen: dict[tuple[str, str], object] = {
            (group, name): value
            for group, holder in vars(knobs).items()
            if isinstance(holder, knobs.base_knobs)
            for name, value in vars(holder).items()
            if isinstance(value, str | int | os.PathLike | None) and name in holder.knob_descriptors
        }
        directory = "/"
        with oserrors.suppressed():  # the working directory may have been removed
            directory = os.getcwd()
        return cls(dict(os.environ), chosen, directory)

    def adopt(self) -> None:
        os.environ.clear()
        os.environ.update(heap.HUGE_PAGES | self.environment)  # the first, for ptxas
        for (group, name), value in self.knobs.items():
            vars(getattr(knobs, group))[name] = value
        os.chdir(self.directory)


class Request(NamedTuple):
    source: dict[str, Any]  # the attributes of a Lowered
    target: Any
    options: Any
    digest: str
    settings: Settings

    @classmethod
    def of(cls, compilation: Compilation, text: str, settings: Settings) -> "Request":
        source = {name: getattr(compilation.source, name) for name in ("name", "ext", "language")}
        source |= {"text": text, "source_hash": compilation.source.hash()}
        return cls(source, compilation.target, compilation.options, compilation.digest, settings)


class Result(NamedTuple):
    metadata: dict[str, Any] | None  # None if the kernel has an error, or another process compiles it
    times: Any
    notices: list[str]
    output: bytes


class Lowered(compiler.ASTSource):  # type: ignore[misc]
    """A source whose front end has run. It has the original's hash, so its kernel is stored under the usual key."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def hash(self) -> str:
        return str(self.source_hash)

    def make_ir(self, target: Any, options: Any, codegen_fns: Any, module_map: Any, context: Any) -> Any:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(self.text.encode())
            module = ir.parse_mlir_module(file.name, context)
        module.context = context
        return module


def run(request: Request, directory: Path) -> None:
    """Leaves no result after an error that may come from a lack of memory or of processes."""
    tempfile.tempdir = str(directory)  # so that nothing is left of a ptxas that is killed
    output = os.open(directory / "output", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    request.settings.adopt()
    seen: dict[str, Any] = {}
    notices: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        """The caller says these, so that each is said once and not by every worker."""
        notices.append(record.getMessage())
        return False

    logging.getLogger("triton").addFilter(keep)
    knobs.compilation.listener = lambda cache_hit, **rest: cache_hit or seen.update(rest)
    claims.pause.set(_leave_to_the_holder)
    source = Lowered(request.source)
    try:
        # The hashes differ if Triton or ptxas was replaced while the program ran.
        if Compilation(source, request.target, request.options).digest == request.digest:
            compiler.compile(source, target=request.target, options=vars(request.options))
    except Exception as error:
        if isinstance(error, MemoryError | OSError) or "error code -" in str(error):  # the last: ptxas was killed
            raise
    result = Result(seen.get("metadata"), seen.get("times"), notices, (directory / "output").read_bytes())
    (directory / "draft").write_bytes(pickle.dumps(result))
    (directory / "draft").rename(directory / RESULT)


def _leave_to_the_holder(seconds: float) -> None:
    raise RuntimeError("another process compiles this kernel, so the core goes to the next one")
