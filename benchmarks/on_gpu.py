"""The comparison on a real GPU. It runs under the user's Python, which has PyTorch and none of our build tools."""

import os
import runpy
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import first_step, launches
from benchmarks.rows import OURS, Row
from triton_forge.steps import programs
from triton_forge.steps.errors import ForgeError

DESCRIBE = "import torch; print(f'{torch.cuda.get_device_name()}, PyTorch {torch.__version__}')"


def measure(sites: Mapping[str, Path], rounds: int) -> tuple[list[Row], str]:
    """`sites` gives each contender's name, and the directory that holds its `triton`."""
    contenders, machine = _contenders(sites), _machine()
    return launches.measure(contenders, rounds, on_gpu=True), f"{machine}."


def measure_kit(kit: Path, layers: Sequence[str], on_stub: bool) -> tuple[list[Row], str]:
    """The first step, with all that `--pack` has put into `kit`."""
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        programs.run(["tar", "-xJf", kit, "-C", work], f"make it with `pixi run bench --pack {kit}`")
        # A cubin has the paths and dates of Triton's files, so two compare only with one length of path and one date.
        for source in work.rglob("*.py"):
            os.utime(source, (kit.stat().st_mtime,) * 2)
        sites = {OURS: (work / "ours").rename(work / "ours".ljust(len("upstream"), "_")), "upstream": work / "upstream"}
        return measure_first_step(sites, work / "libraries", layers, on_stub)


def measure_first_step(
    sites: Mapping[str, Path], libraries: Path, layers: Sequence[str], on_stub: bool
) -> tuple[list[Row], str]:
    if len(sites) > 2:
        raise ForgeError("the first step compares two Tritons", "give --gpu ours, then the baseline")
    if not all((libraries / name).is_dir() for name in ("fla", "liger_kernel")):
        raise ForgeError(
            f"{libraries} lacks fla or Liger", f"fill it with `pixi run bench --get-libraries {libraries}`"
        )
    ours, upstream = _contenders(sites, libraries)
    with tempfile.TemporaryDirectory() as stubs:
        if on_stub:
            runpy.run_path(str(launches.ROOT / "tools/stand_ins/stub_driver.py"))["build"](Path(stubs))
            ours, upstream = (replace(each, env={**each.env, "LD_LIBRARY_PATH": stubs}) for each in (ours, upstream))
        machine = "The stub driver, with a made-up time for each kernel" if on_stub else _machine()
        rows, method = first_step.measure(ours, upstream, layers, on_stub)
    return rows, f"{method} {machine}."


def _contenders(sites: Mapping[str, Path], *others: Path) -> list[launches.Contender]:
    if len(sites) < 2:
        raise ForgeError("there is nothing to compare", "give --gpu two NAME=DIR pairs: ours, then the baseline")
    contenders = []
    for name, site in sites.items():
        if not (site / "triton/__init__.py").is_file():
            raise ForgeError(f"{site} holds no triton", "fill it with `pip install --target`")
        path = os.pathsep.join(str(directory.resolve()) for directory in (site, *others, launches.ROOT / "src"))
        contenders.append(launches.Contender(name, Path(sys.executable), {**os.environ, "PYTHONPATH": path}))
    return contenders


def _machine() -> str:
    return programs.run([sys.executable, "-c", DESCRIBE], "use a Python whose PyTorch sees a CUDA GPU").strip()
