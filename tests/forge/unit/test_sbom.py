import hashlib
import json
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from triton_forge.inputs import pins
from triton_forge.steps import sbom
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

ROOT = Path(__file__).parents[3]
PINS = pins.load(ROOT / "pins.toml")
LINUX, MAC = TARGETS["linux-aarch64"], TARGETS["osx-arm64"]
WHEEL = PINS.triton_wheel(LINUX, "3.12")
INPUTS = {WHEEL.name: WHEEL.sha256, "patches/triton/0001-a fix.patch": hashlib.sha256(b"").hexdigest()}
VERSIONS = {**PINS.cuda.tools, "llvm": PINS.llvm.commit}
BUILDS = [sbom.Build(line) for line in PINS.lines] + [sbom.Build(portable=True), sbom.Build(public=True)]


def components(package, target=LINUX, versions=VERSIONS, **build):
    document = sbom.describe(package, f"{PINS.triton.version}+forge.1", target, versions, INPUTS, sbom.Build(**build))
    return {component["name"]: component for component in document["components"]}


def schema_errors(document):
    return JsonStrictValidator(SchemaVersion.V1_6).validate_str(json.dumps(document))


@pytest.mark.parametrize(
    ("package", "target", "inputs"),
    [*((package, LINUX, INPUTS) for package in sbom.CONTENTS), ("triton", MAC, {}), ("triton-smoke", None, {})],
)
def test_every_document_is_valid_against_the_schema(package, target, inputs):
    assert schema_errors(sbom.describe(package, "1.0+forge.1", target, VERSIONS, inputs)) is None


def test_the_schema_refuses_a_malformed_hash():
    assert schema_errors(sbom.describe("triton", "1.0", LINUX, VERSIONS, {"input": "not a hash"})) is not None


def test_equal_inputs_in_another_order_give_equal_bytes():
    first, second = (
        json.dumps(sbom.describe("triton", "1.0", LINUX, VERSIONS, inputs))
        for inputs in (INPUTS, dict(reversed(INPUTS.items())))
    )
    assert first == second
    assert "timestamp" not in first and "serialNumber" not in first


def test_versions_come_from_the_pins():
    assert components("triton")["triton"]["version"] == PINS.triton.version
    assert components("triton")["llvm"]["version"] == PINS.llvm.commit
    tools = components("triton-cuda-tools") | components("triton-disasm")
    assert {name: tool["version"] for name, tool in tools.items() if "version" in tool} == PINS.cuda.tools


def test_pybind11_has_a_version_only_where_we_chose_it():
    assert "version" not in components("triton")["pybind11"]
    assert components("triton", versions={"pybind11": "3.0.4"})["pybind11"]["version"] == "3.0.4"


@pytest.mark.parametrize("line", PINS.every_line(), ids=PINS.lines)
def test_each_line_lists_the_bindings_that_it_is_pinned_to(line):
    assert set(components("triton", line=line.line)) & {"pybind11", "nanobind"} == {line.triton.bindings}


def test_the_portable_core_lists_nothing_native():
    assert set(components("triton", portable=True)) == {"triton", "triton-forge"}


@pytest.mark.parametrize("package", ["triton-cuda-tools", "triton-disasm", "triton-dev"])
def test_a_public_package_lists_nothing_restricted(package):
    assert "NVIDIA" not in json.dumps(components(package, public=True))


def test_repositories_agree_with_the_pins():
    listed = components("triton") | components("triton-msl")
    for name, pin in {"triton": PINS.triton, "llvm": PINS.llvm, "triton-msl": PINS.triton_msl}.items():
        assert listed[name]["externalReferences"][0]["url"] == pin.repository


def test_patches_are_the_pedigree_and_every_input_has_its_hash():
    assert components("triton")["triton"]["pedigree"]["patches"] == [
        {"type": "unofficial", "diff": {"url": "patches/triton/0001-a%20fix.patch"}}
    ]
    (formula,) = sbom.describe("triton", "1.0", LINUX, VERSIONS, INPUTS)["formulation"]
    assert {file["name"]: file["hashes"][0]["content"] for file in formula["components"]} == INPUTS


@pytest.mark.parametrize("package", ["triton", "triton-dev"])
def test_nothing_of_nvidias_is_listed_on_macos(package):
    assert "NVIDIA" in json.dumps(components(package, LINUX))
    assert "NVIDIA" not in json.dumps(components(package, MAC))
    assert not [name for name in sbom.license_files(package, MAC) if "nvidia" in name]


def test_the_licence_folder_holds_exactly_what_packages_ship():
    shipped = {name for each in sbom.CONTENTS for build in BUILDS for name in sbom.license_files(each, LINUX, build)}
    assert shipped == {path.name for path in (ROOT / "licenses").iterdir()}


@pytest.mark.parametrize("part", sbom.PARTS.values(), ids=sbom.PARTS)
def test_each_licence_text_holds_the_phrase_that_the_audit_seeks(part):
    for notice in part.notices:
        assert notice.phrase in " ".join((ROOT / "licenses" / notice.file).read_text("utf-8").split())


def test_licences_agree_with_the_pins():
    pinned = {"triton": PINS.triton, "llvm": PINS.llvm, "triton-msl": PINS.triton_msl, "ptxas": PINS.cuda}
    assert {name: sbom.PARTS[name].license for name in pinned} == {name: pin.license for name, pin in pinned.items()}


@pytest.mark.parametrize(("package", "target", "fix"), [("tritn", LINUX, "triton-msl"), ("triton-cupti", MAC, "Linux")])
def test_a_package_that_cannot_exist_is_refused(package, target, fix):
    with pytest.raises(ForgeError) as refusal:
        sbom.license_files(package, target)
    assert fix in refusal.value.fix
