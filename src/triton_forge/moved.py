"""Keeps the module paths and class names of release 0.1.0 importing. New code uses the new ones."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, TypeVar

# Below `triton_forge.`. A row for a package covers its modules, unless they have a row of their own.
MODULES = {
    "archives": "steps.archives",
    "audit": "check.audit",
    "audit.faults": "check.audit.findings",
    "bump": "inputs.bump",
    "cli.choices": "cli.flags",
    "conda_forge": "inputs.conda_forge",
    "environments": "run.environments",
    "errors": "steps.errors",
    "files": "steps.files",
    "finish": "steps.finish",
    "locks": "inputs.locks",
    "nix": "run.nix",
    "origin": "steps.compile",
    "package.build": "run.build",
    "package.builder": "run.builder",
    "package.ccache": "run.ccache",
    "package.checkouts": "inputs.checkouts",
    "package.choices": "plan.options",
    "package.dist": "channel.dist",
    "package.drafts": "plan.job_builder",
    "package.jobs": "plan.job",
    "package.locked_channel": "run.locked_channel",
    "package.plan": "plan.wheel",
    "package.release": "channel.release",
    "package.repack": "channel.repack",
    "package.seal": "run.sandbox",
    "package.source_plan": "plan.source",
    "pins": "inputs.pins",
    "programs": "steps.programs",
    "project": "inputs.project",
    "pytorch": "inputs.pytorch",
    "reporting": "steps.reporting",
    "sbom": "steps.sbom",
    "smoke": "check.smoke",
    "store": "inputs.store",
    "tables": "inputs.tables",
    "targets": "steps.targets",
    "toolchains": "inputs.toolchains",
    "verify": "check.reproduce",
    "package": "plan",
}
# By old module: each name that has changed or gone elsewhere, and where it is now.
NAMES = {
    "audit": {"Fault": "check.audit:Finding"},
    "audit.faults": {"Fault": "check.audit:Finding"},
    "finish.patches": {"Misfit": "steps.finish.patches:Reject", "misfits": "steps.finish.patches:rejects"},
    "package.choices": {"Choices": "plan.options:Options"},
    "package.drafts": {"Drafts": "plan.job_builder:JobBuilder"},
    "package.seal": {"Seal": "run.sandbox:Sandbox"},
}

KEYWORDS = {"choices": "options", "drafts": "builder", "folder": "directory", "seal": "sandbox", "workshop": "work"}

_ROOT = "triton_forge."
_Result = TypeVar("_Result")


def old_keywords(function: Callable[..., _Result]) -> Callable[..., _Result]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> _Result:
        return function(*arguments, **{KEYWORDS.get(name, name): value for name, value in named.items()})

    return call


def _new_path(old: str) -> str | None:
    rows = [row for row in MODULES if f"{old}.".startswith(f"{_ROOT}{row}.")]
    if not rows:
        return None
    row = max(rows, key=len)
    return _ROOT + MODULES[row] + old.removeprefix(_ROOT + row)


class Importer:
    """Answers an old path with the very module at the new one, so that classes and patches are shared."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        new = _new_path(name)
        found = importlib.util.find_spec(new) if new else None
        if found is None:
            return None
        is_package = found.submodule_search_locations is not None
        return ModuleSpec(name, self, origin=found.origin, loader_state=found, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        old = placeholder.__name__
        if old == f"{_ROOT}package":  # its modules went to three packages, so it stands for none of them
            return
        module = sys.modules[old] = importlib.import_module(str(_new_path(old)))
        for name, place in NAMES.get(old.removeprefix(_ROOT), {}).items():
            home, _, new_name = place.partition(":")
            setattr(module, name, getattr(importlib.import_module(_ROOT + home), new_name))
        importlib.import_module(f"{_ROOT}changed").restore(old.removeprefix(_ROOT), module)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        step = name.removeprefix(_ROOT).partition(".")[0]
        return compile(f"from {_ROOT}changed import run_step; run_step({step!r}, {_new_path(name)!r})", name, "exec")
