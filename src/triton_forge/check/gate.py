"""The audit as the gate of dist/ and of releases. A package must pass the rules as they stand now."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import dist, receipts
from triton_forge.channel.receipts import Verdict
from triton_forge.check.audit import Finding, audit
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.project import Project
from triton_forge.plan.job import Job, digest
from triton_forge.plan.options import Options
from triton_forge.steps.errors import ForgeError

FINDINGS_SHOWN = 40
# Nobody runs from it, and a prebuilt one is upstream's bytes, which we cannot fix.
_ONLY_WARNED = "triton-llvm"


def admit(
    project: Project, options: Options, job: Job, package: Path, wheels: Sequence[Path], raw_wheels: Sequence[Path] = ()
) -> None:
    verdict = _judge(project, options, job, package, wheels)
    # Not options.origin, which speaks of one target where a build may have several.
    origin = "portable" if "portable" in job.label else "source" if options.source else "wheel"
    dist.publish(project, job, package, wheels, raw_wheels, verdict, origin)


def settle(project: Project, options: Options, jobs: Sequence[Job]) -> None:
    """Ends a build, also one that had nothing to do."""
    dist.tidy(project, jobs)
    rules = _rules(project.pins)
    for job in jobs:
        path = receipts.path_of(project.dist, job)
        receipt = receipts.read(path)
        if receipt is None or job.package == _ONLY_WARNED:
            continue
        if receipt.verdict.rules == rules and (options.allow_faults or not receipt.verdict.findings):
            continue
        wheels = [project.dist / name for name in receipt.files if (project.dist / name).parent == project.wheels]
        progress.say(f"auditing {job.file_name} again")
        try:
            verdict = _judge(project, options, job, dist.package_of(project, job), wheels)
        except ForgeError:
            progress.say(f"moved {job.file_name} to {dist.withdraw(project, path)}")
            raise
        receipts.write(path, replace(receipt, verdict=verdict))


def require_sound(packages: Sequence[Path], pins: Pins, public: bool) -> None:
    with progress.step(f"auditing {len(packages)} files"):
        findings = audit(packages, pins, public)
    if any(finding.rule == "restricted" for finding in findings):
        fix = "build with --public; or, for a server inside your organisation, publish with --private"
        raise ForgeError(f"these may not be made public:\n{_listing(findings)}", fix)
    if findings:
        raise ForgeError(f"these fail their audit:\n{_listing(findings)}", "docs/reference.md explains each rule")


def require_whole(packages: Sequence[Path], pins: Pins) -> None:
    """Only that each holds what it says, so that the builds of earlier releases pass too."""
    if findings := [finding for finding in audit(packages, pins) if finding.rule in ("archive", "payload")]:
        raise ForgeError(f"these are damaged:\n{_listing(findings)}", "build them again")


def _listing(findings: Sequence[Finding]) -> str:
    return "\n".join(f"    {finding}" for finding in findings[:FINDINGS_SHOWN])


def _judge(project: Project, options: Options, job: Job, package: Path, wheels: Sequence[Path]) -> Verdict:
    # A wheel holds the files of its conda package, so only a release spends the time on both.
    paths = [package, *wheels] if job.release else [package]
    findings = audit(paths, project.pins, public=options.public)
    if findings and not (options.allow_faults or job.package == _ONLY_WARNED):
        raise ForgeError(
            f"{job.file_name} fails its audit, so it stays out of dist:\n{_listing(findings)}",
            "docs/reference.md explains each rule; --allow-findings keeps the package all the same",
        )
    if findings:
        progress.say(f"warning: {job.file_name} fails its audit:\n{_listing(findings)}")
    return Verdict(_rules(project.pins), len(findings))


def _rules(pins: Pins) -> str:
    code = [digest(path) for path in sorted(Path(__file__).with_name("audit").glob("*.py"))]
    ceilings = [pins.linux.glibc, pins.linux.glibcxx, pins.metal.native_macos]
    return hashlib.sha256(" ".join(code + ceilings).encode()).hexdigest()
