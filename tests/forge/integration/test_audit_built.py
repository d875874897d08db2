"""The audit on what we build, and on upstream's own wheel."""

import fnmatch
import zipfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.fixtures.audit_packages import PINS
from triton_forge.channel import receipts
from triton_forge.check.audit import audit
from triton_forge.check.audit.packages import SITE_PACKAGES, read_package
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.steps import sbom
from triton_forge.steps.targets import host_target


@pytest.fixture(scope="module")
def built(forge, dist, python):
    """The packages of a plain build. Those of other targets, lines and origins may or may not be in dist/."""
    jobs = plan.jobs(forge, Options(host_target(), host_target(), (python,)))
    return [dist / name for job in jobs for name in receipts.read(receipts.path_of(dist, job)).files]


def test_our_packages_have_no_finding(built):
    assert {path.suffix for path in built if path.name.startswith(f"triton-{PINS.triton.version}")} == {
        ".conda",
        ".whl",
    }
    assert list(map(str, audit(built, PINS))) == []


def test_the_audit_reads_the_binaries_in_our_triton(built):
    package = read_package(next(path for path in built if path.match(f"triton-{PINS.triton.version}*.conda")))
    binaries = {file.installed.removeprefix(SITE_PACKAGES): file.binary for file in package.files if file.binary}
    assert binaries["triton/_C/libtriton.so"].needs
    assert binaries["triton/FileCheck"].is_program


def test_each_wheel_ships_a_valid_sbom(built):
    for path in (path for path in built if path.suffix == ".whl"):
        with zipfile.ZipFile(path) as wheel:
            (name,) = fnmatch.filter(wheel.namelist(), "*.dist-info/sboms/*.cdx.json")
            assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(wheel.read(name).decode()) is None, name


def test_the_real_findings_of_the_official_wheel_are_named(official_wheel):
    findings = audit([official_wheel], PINS)
    assert {finding.rule for finding in findings} == {"debug-data", "license", "rpath", "size"}
    places = {(finding.rule, finding.path) for finding in findings}
    assert ("debug-data", "triton/_C/libtriton.so") in places
    assert ("rpath", "triton/plugins/libMLIRDialectPlugin.so") in places
    assert not [finding for finding in findings if "/nvidia/" in finding.path]
    unlicensed = {finding.message.split()[1] for finding in findings if finding.rule == "license"}
    assert {"llvm", "ptxas", "cupti", "libdevice"} <= unlicensed and "triton" not in unlicensed


def test_the_sbom_accounts_for_every_file_of_others_in_the_official_wheel(official_wheel):
    with zipfile.ZipFile(official_wheel) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith("/")]
    patterns = [
        pattern
        for part in sbom.PARTS.values()
        for pattern in part.found_in
        if "_C/" in pattern or "triton*/" in pattern
    ]
    matches = {pattern: fnmatch.filter(names, pattern) for pattern in patterns}
    assert [
        pattern for pattern, found in matches.items() if not found and "amd_codegen" not in pattern
    ] == []  # that is 3.9's
    compiled = {name for form in ("*.so", "*.so.*", "*.a", "*.bc", "*/bin/*") for name in fnmatch.filter(names, form)}
    assert compiled.difference(*matches.values()) == set()
