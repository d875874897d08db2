"""Where each module and name of version 0.1.0 is now."""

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
    "changed": "_v0_1.steps",
    "moved": "_v0_1.names",
    "inputs.bump.upgrade": "_v0_1.pins",
    "inputs.lines": "_v0_1.pins",
}


def _in(module: str, *names: str) -> dict[str, str]:
    return {name: f"{module}:{name}" for name in names}


# By old module: each name that is not simply the one of that name in its new module.
NAMES = {
    "audit": {"Fault": "check.audit:Finding"},
    "audit.binary_rules": {"Findings": "check.audit.binary_rules:Problems"},
    "audit.faults": {"Fault": "check.audit:Finding"},
    "audit.package_rules": {"Findings": "check.audit.package_rules:Problems"},
    "changed": _in("_v0_1.plans", "Places"),
    "cli.choices": _in("_v0_1.plans", "as_on_its_own_host", "buildable"),
    "environments": _in("_v0_1.plans", "GAPS"),
    "finish.patches": _in(
        "_v0_1.patches", "Edit", "Hunk", "Misfit", "Patch", "apply", "apply_all", "misfits", "parse", "series"
    ),
    "finish.manifest": {"write": "_v0_1.steps:write_manifest"},
    "finish.steps": _in("_v0_1.steps", "PROFILER", "SCRIPTS_OWNER", "Request"),
    "moved": _in("_v0_1.importer", "Importer") | _in("_v0_1.plans", "KEYWORDS", "old_keywords"),
    "nix.flake": _in("_v0_1.plans", "copy_sources"),
    "origin.compilers": _in("_v0_1.steps", "Settings"),
    "package.build": {"FAULTS_SHOWN": "check.gate:FINDINGS_SHOWN", "run": "_v0_1.plans:run_jobs"},
    "package.builder": _in("_v0_1.plans", "CONDA_BUILD", "Places", "run", "stage", "stage_recipe"),
    "package.ccache": {"settings": "_v0_1.plans:ccache_settings"},
    "package.checkouts": _in("_v0_1.plans", "plugin", "staged"),
    "package.choices": {"Choices": "plan.options:Options"},
    "package.drafts": _in("_v0_1.jobs", "Drafts", "folder"),
    "package.jobs": _in("_v0_1.jobs", "Job"),
    "package.locked_channel": _in("_v0_1.plans", "locked_channel"),
    "package.plan": _in("_v0_1.jobs", "downloads", "jobs"),
    "package.seal": _in("_v0_1.plans", "Seal", "establish"),
    "package.source_plan": {"jobs": "_v0_1.jobs:source_jobs", "llvm_job": "_v0_1.jobs:llvm_job"},
    "sbom": _in("_v0_1.steps", "describe"),
    "verify": {"FOLDER": "check.reproduce:DIRECTORY", "rebuild": "_v0_1.plans:rebuild"},
}
# By a module that is still there: the names that have left it.
LEFT = {
    "channel.dist": _in("_v0_1.plans", "is_indexed"),
    "cli.cache_key": {"keys": "_v0_1.plans:cache_keys"},
    "inputs.bump.findings": {"next_minor": "inputs.versions:next_line"},
    "inputs.pins": _in("inputs.versions", "python_tag"),
    "inputs.store": _in("inputs.transfer", "MAX_BYTES", "TIMEOUT_SECONDS"),
}
# What cannot work any more, with what to use.
GONE = dict.fromkeys(
    ("changed:ADDED", "changed:RENAMED", "changed:WRAPPED", "changed:restore"),
    "old calls are no longer patched into today's modules; import the function by its old path, which takes them",
)
