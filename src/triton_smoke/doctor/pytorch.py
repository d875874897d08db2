"""Whether PyTorch and Triton are a pair. Inductor uses parts of Triton that move between minor releases."""

import importlib.metadata
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from triton_smoke import pins
from triton_smoke.doctor import installers
from triton_smoke.doctor.findings import Finding, Patience
from triton_smoke.doctor.installation import Installation
from triton_smoke.installed import Release, dotted, release


@dataclass(frozen=True)
class Torch:
    version: str
    for_gpu: bool  # built for CUDA or ROCm
    wants: SpecifierSet | None = None


def check(triton: Installation, patience: Patience) -> Iterator[Finding]:
    try:
        distribution = importlib.metadata.distribution("torch")
    except importlib.metadata.PackageNotFoundError:
        if () < triton.release < (3, 8) and not triton.forge:
            summary = f"PyTorch is not installed, and Triton {triton.version} finds no GPU without it"
            yield Finding("warning", "needs-torch", summary, triton.install(*_partner(triton) or [_name(triton)]))
        else:
            yield Finding("ok", "no-torch", "PyTorch is not installed")
        return
    about = Path(str(distribution.locate_file("torch/version.py")))
    cpu_only = about.is_file() and not re.search(r"^(cuda|hip)\b.*= *['\"]", about.read_text("utf-8-sig"), re.M)
    wants = _wanted_by_conda(distribution.version) or _wanted(distribution.requires or [])
    yield judge(Torch(distribution.version, not cpu_only, wants), triton)


def _wanted_by_conda(version: str) -> SpecifierSet | None:
    """conda-forge builds a PyTorch for a Triton of its own choice, which need not be that of PyTorch's wheel."""
    pinned = (re.match(r"triton =*(\d+(\.\d+)*)", spec) for spec in installers.conda_depends("pytorch", version))
    return next((SpecifierSet(f"=={found[1]}.*") for found in pinned if found), None)


def _wanted(requirements: list[str]) -> SpecifierSet | None:
    for text in requirements:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        # The marker is passed over: PyTorch long asked for Triton on x86-64 alone, and needs the same one on Arm.
        if re.fullmatch(r"(pytorch[-_])?triton([-_]rocm)?", requirement.name.lower()) and requirement.specifier:
            return requirement.specifier
    return None


def pairs() -> dict[Release, Release]:
    """The Triton that each PyTorch was released with, for builds whose metadata names none."""
    return {release(torch)[:2]: release(asks["min"])[:2] for torch, asks in pins.load()["pytorch"]["pairs"].items()}


def judge(torch: Torch, triton: Installation) -> Finding:
    name = f"PyTorch {torch.version}"
    if not torch.for_gpu:
        if sys.platform == "darwin":
            return _on_a_mac(torch)
        summary = f"{name} is built without CUDA: in a process that imports it, Triton finds no GPU"
        fix = triton.install("pytorch-gpu" if triton.by_conda else "torch", again=True)
        return Finding(
            "note", "torch-without-cuda", summary, f"{fix}  # only for an NVIDIA GPU, from an index with CUDA builds"
        )
    version = triton.full_version
    if torch.wants is not None and torch.wants.contains(version, prereleases=True):
        return Finding("ok", "torch", f"{name} asks for triton{torch.wants}, and has it")
    exact = (
        release(each.version.removesuffix(".*"))[:2] for each in torch.wants or () if each.operator in ("==", "~=")
    )
    minor = next(exact, None) or pairs().get(release(torch.version)[:2])
    if minor is None:
        summary = f"it is not known which Triton {name} needs"
        return Finding("note", "torch-unknown", summary, "python -c 'import torch._inductor.runtime.triton_compat'")
    if triton.release[:2] != minor:
        summary = f"{name} needs Triton {dotted(minor)}, not {version}: torch.compile may fail"
        return Finding("error", "torch-mismatch", summary, _pair_up(triton, minor))
    if torch.wants is not None:
        summary = f"{name} asks for triton{torch.wants}, so pip will replace {version} when it next installs PyTorch"
        fix = triton.install(*patch_release_for(triton.version, triton, torch.version) or [f"triton{torch.wants}"])
        return Finding("note", "torch-other-patch", summary, fix)
    return Finding("ok", "torch", f"{name} goes with Triton {dotted(minor)}")


def _on_a_mac(torch: Torch) -> Finding:
    """The Metal check refuses one that is too old."""
    if release(torch.version) < release(pins.load()["pytorch"]["accepts"]["below"]):
        return Finding("ok", "torch", f"PyTorch {torch.version} is installed")
    summary = f"PyTorch {torch.version} is newer than any that this release was tested with"
    return Finding("note", "torch-newer", summary, "triton-smoke --backend metal  # shows whether it works")


def _name(triton: Installation) -> str:
    return "pytorch" if triton.by_conda else "torch"


def patch_release_for(version: str, triton: Installation, torch: str | None = None) -> list[str]:
    """The requirement of a later patch release of the installed PyTorch that takes this Triton, if there is one."""
    installed = torch or next((each.version for each in importlib.metadata.distributions(name="torch")), "")
    return [
        f"{_name(triton)}=={row}"
        for row, asks in pins.load()["pytorch"]["pairs"].items()
        if release(installed)[:2] == release(row)[:2] and release(installed) < release(row)
        if release(asks["min"]) <= release(version) < release(asks["below"])
    ]


def _partner(triton: Installation) -> list[str]:
    partners = [torch for torch, minor in pairs().items() if minor == triton.release[:2]]
    return [f"{_name(triton)}=={dotted(max(partners))}.*"] if partners else []


def _pair_up(triton: Installation, wanted: Release) -> str:
    """Triton is the smaller download, so PyTorch moves only where triton-forge has no Triton for it."""
    if triton.forge and dotted(wanted) not in pins.load()["triton"]["lines"] and (partner := _partner(triton)):
        return triton.install(*partner)
    return triton.install(f"triton=={dotted(wanted)}.*")
