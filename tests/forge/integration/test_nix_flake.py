"""What the flake evaluates to, with a stand-in for nixpkgs. Nothing is built."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import append, edit
from triton_forge.inputs import excerpts
from triton_forge.run.nix.flake import Flake
from triton_forge.steps import files, sbom
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.parts import PARTS, SPLIT
from triton_forge.steps.targets import TARGETS

pytest_plugins = ["tests.forge.integration.nix_stores"]

STAND_IN = Path(__file__).parents[2] / "fixtures/nixpkgs_stand_in"
ARM = "packages.x86_64-linux.triton-aarch64"
MAC = "packages.aarch64-darwin.triton"
FROM_SOURCE = 'triton: (triton.override { origin = "source"; }).drvPath'


@pytest.fixture(scope="module")
def flake(forge, nix):
    return Flake.of(forge, nix, STAND_IN)


def value(flake, attribute, function="value: value"):
    return json.loads(
        flake.nix.run("nix", "eval", "--json", "--impure", "--apply", function, *flake.arguments(attribute))[0]
    )


def imported(path):
    return f"(import (/. + {json.dumps(str(path), ensure_ascii=False)}))"


def with_overlay(flake, expression, system="x86_64-linux", theirs="3.8.0"):
    settings = f'system = "{system}"; tritonVersion = "{theirs}"; overlays = [ overlay ];'
    settings += "config.allowUnfreePredicate = _: true;"
    return value(flake, "overlays.default", f"overlay: with {imported(STAND_IN)} {{ {settings} }}; {expression}")


def closure(flake, derivation):
    """Each derivation, by its name."""
    paths = flake.nix.run("nix-store", "--query", "--requisites", derivation)
    return {Path(path).stem.partition("-")[2]: path for path in paths if path.endswith(".drv")}


def binding(flake, derivation, name):
    return "\n".join(flake.nix.run("nix-store", "--query", "--binding", name, derivation))


def test_every_output_evaluates_on_every_system(flake):
    flake.nix.run("nix", "flake", "check", "--no-build", f"path:{flake.source}", *flake.arguments("")[1:])
    paths = "builtins.mapAttrs (_: builtins.mapAttrs (_: package: package.drvPath))"
    lines, apple_lines = ("", "_3_7", "_3_8", "_3_9"), ("", "_3_8", "_3_9")
    everywhere = {"default", "triton-apple", *(f"triton-portable{line}" for line in apple_lines)}
    linux = everywhere | set(map("".join, itertools.product(("triton", "triton-smoke"), lines, ("", "-aarch64"))))
    mac = everywhere | set(map("".join, itertools.product(("triton", "triton-smoke", "triton-mps"), apple_lines)))
    mac |= set(map("".join, itertools.product(("triton", "triton-smoke"), apple_lines, ["-aarch64"])))
    assert {system: set(found) for system, found in value(flake, "packages", paths).items()} == {
        "aarch64-linux": linux,
        "x86_64-linux": linux,
        "aarch64-darwin": mac,
    }


@pytest.mark.parametrize("attribute", [ARM, "packages.x86_64-linux.triton-smoke-aarch64"])
def test_an_x86_host_builds_the_arm_package_with_no_remote_builder(flake, attribute):
    paths = flake.nix.run("nix-store", "--query", "--requisites", flake.derivation(attribute))
    to_build = [path for path in paths if path.endswith(".drv") and "-cached-" not in path]
    assert set(flake.nix.run("nix-store", "--query", "--binding", "system", *to_build)) == {"x86_64-linux"}


def test_the_arm_package_links_to_native_arm_libraries(flake):
    script = binding(flake, flake.derivation(ARM), "installPhase")
    native = binding(flake, flake.derivation("packages.aarch64-linux.triton"), "installPhase")
    runtime = re.compile(r"--(?:library-dir|interpreter|python-include) \S+")
    assert len(set(runtime.findall(script))) == 5
    assert runtime.findall(script) == runtime.findall(native)
    assert "--tool-prefix=aarch64-unknown-linux-gnu- " in script


def test_each_python_of_each_line_gets_its_pinned_wheel(flake, forge):
    pairs = [(line, python) for line in forge.pins.every_line() for python in line.forge.pythons if python != "3.10"]
    names = (f"python{python.replace('.', '')}.triton_{line.line.replace('.', '_')}-aarch64" for line, python in pairs)
    packages = value(flake, "legacyPackages.x86_64-linux", f"set: with set; map (p: p.drvPath) [ {' '.join(names)} ]")
    for (line, python), package in zip(pairs, packages, strict=True):
        pin = line.triton_wheel(TARGETS["linux-aarch64"], python)
        assert binding(flake, closure(flake, package)[pin.name], "outputHash") == pin.sha256


def test_the_attribute_with_no_line_is_the_default_line(flake):
    assert flake.derivation(ARM) == flake.derivation("packages.x86_64-linux.triton_3_8-aarch64")


def test_triton_smoke_gets_the_pins_that_conda_gives_it(flake, forge):
    script = binding(flake, flake.derivation("packages.x86_64-linux.triton-smoke"), "installPhase")
    assert flake.nix.on_disk(re.search(r"\S+-pins\.json", script)[0]).read_text() == excerpts.for_smoke(forge.pins)


def test_a_python_that_nixpkgs_has_dropped_is_named(flake):
    with pytest.raises(ForgeError, match=r"This nixpkgs has no Python 3\.10\. Choose another"):
        flake.derivation("legacyPackages.x86_64-linux.python310.triton")


@pytest.mark.parametrize(("attribute", "target"), [(ARM, "linux-aarch64"), (MAC, "osx-arm64")])
def test_meta_names_the_licences_that_the_sbom_does(flake, attribute, target):
    expression = sbom.license_expression("triton", TARGETS[target], sbom.Build(portable=attribute == MAC))
    found = value(flake, f"{attribute}.meta.license")
    assert {license["spdxId"] for license in found} == set(re.split(" AND | WITH ", expression))


@pytest.mark.parametrize("part", [part for part in SPLIT if part.extra], ids=lambda part: part.extra)
def test_an_extra_adds_its_files_and_all_that_they_need(flake, part):
    changes = f'line = "3.9"; extras = [ "{part.extra}" ];'
    script = value(flake, ARM, f"triton: (triton.override {{ {changes} }}).installPhase")
    finished = re.findall(r"triton_forge\.steps\.finish (\S+)", script)
    assert sorted(finished) == sorted({"triton", *PARTS["triton"].needs, part.name, *part.needs})


@pytest.mark.parametrize(
    ("attribute", "changes", "message"),
    [
        (ARM, 'origin = "sauce";', 'no origin "sauce" for linux-aarch64. Choose from: portable source wheel'),
        (ARM, 'extras = [ "protons" ];', "Choose from: cupti dev disasm proton"),
        (ARM, 'origin = "wheel"; src = "/tree";', '`src` needs origin = "source"'),
        (MAC, 'origin = "wheel";', 'no origin "wheel" for osx-arm64. Choose from: portable source'),
        (MAC, 'origin = "portable"; extras = [ "dev" ];', "extras need the native core"),
        (ARM, 'line = "3.6";', "Choose from: 3.7 3.8 3.9"),
        (ARM, 'line = "3.7"; origin = "portable";', "Choose from: source wheel"),
        ("packages.x86_64-linux.triton_3_9", 'origin = "source";', "Triton 3.9 have no hash yet"),
    ],
)
def test_a_wrong_override_is_told_the_choices(flake, attribute, changes, message):
    with pytest.raises(ForgeError, match=re.escape(message)):
        value(flake, attribute, f"triton: (triton.override {{ {changes} }}).drvPath")


def test_only_the_gpu_check_asks_for_a_gpu(flake):
    features = "builtins.mapAttrs (_: check: check.requiredSystemFeatures)"
    assert value(flake, "checks.aarch64-linux", features) == {"smoke": [], "triton": []}
    gpu_check = flake.derivation("packages.aarch64-linux.triton-smoke.gpuCheck")
    assert binding(flake, gpu_check, "requiredSystemFeatures") == "cuda"
    assert "--require-gpu" in binding(flake, gpu_check, "installPhase")


@pytest.mark.parametrize(("theirs", "attribute"), [("3.7.0", "triton_3_7"), ("3.9.1", "triton_3_9")])
def test_the_overlay_gives_torch_our_triton_of_its_line(flake, theirs, attribute):
    found = with_overlay(
        flake,
        "with python312.pkgs; { torch = torch.triton.drvPath; inherit (torch.triton) cudaPackages; "
        "triton = triton.drvPath; bin = triton-bin.drvPath; smoke = triton-smoke.drvPath; }",
        theirs=theirs,
    )
    ours = flake.derivation(f"legacyPackages.x86_64-linux.python312.{attribute}")
    assert [found["torch"], found["triton"], found["bin"], found["cudaPackages"]] == [ours, ours, ours, "torch's"]
    assert ours in closure(flake, found["smoke"]).values()


@pytest.mark.parametrize(("system", "theirs"), [("aarch64-darwin", "3.8.0"), ("x86_64-linux", "3.6.0")])
def test_the_overlay_leaves_torch_alone_on_a_mac_and_where_we_lack_its_line(flake, system, theirs):
    names = with_overlay(flake, "with python312.pkgs; [ triton.name triton-bin.name triton_3_9.name ]", system, theirs)
    assert names == ["cached-triton", "cached-triton-bin", "python3.12-triton-3.9.0"]


@pytest.mark.parametrize(("theirs", "for_315"), [("3.8.0", "cached-triton"), ("3.9.0", "python3.15-triton-3.9.0")])
def test_the_overlay_serves_each_python_that_the_line_has_a_wheel_for(flake, theirs, for_315):
    pythons = "[ python315 python314FreeThreading python315FreeThreading ]"
    names = with_overlay(flake, f"map (python: python.pkgs.triton.name) {pythons}", theirs=theirs)
    assert names == [for_315, f"python3.14t-triton-{theirs}", "cached-triton"]


def test_on_a_mac_the_arm_attribute_is_its_own_triton_for_a_python_that_the_binary_cache_serves(flake):
    assert flake.derivation(f"{MAC}-aarch64") == flake.derivation(MAC)
    assert value(flake, f"{MAC}.name").startswith("python3.13-")
    assert value(flake, "legacyPackages.aarch64-darwin.python315.triton_3_8.name") == "python3.15-triton-3.8.0"


def test_the_overlay_cross_compiles_from_the_wheel_but_not_from_source(flake):
    triton = "pkgsCross.aarch64-multiplatform.python3.pkgs.triton"
    assert "--target linux-aarch64" in with_overlay(flake, f"{triton}.installPhase")
    with pytest.raises(ForgeError, match="does not cross-compile"):
        with_overlay(flake, f'({triton}.override {{ origin = "source"; }}).drvPath')


def test_triton_mps_is_made_of_two_pinned_wheels_with_no_compiler(flake, forge):
    found, pins = closure(flake, flake.derivation("packages.aarch64-darwin.triton-mps")), forge.pins
    for pin in (pins.triton_wheel(TARGETS["linux-64"], pins.forge.python), pins.pytorch_wheel()):
        assert binding(flake, found[pin.name], "outputHash") == pin.sha256
    assert any("triton-apple" in name for name in found)
    assert not [name for name in found if re.search("llvm|cached-cc|msl|pyobjc", name)]


def test_the_native_triton_mps_is_made_of_the_pinned_sources(flake, forge):
    found, pins = closure(flake, flake.derivation("packages.aarch64-darwin.triton-mps.native")), forge.pins
    for pin in (pins.triton_source(), pins.llvm_source(), pins.triton_msl_wheel(), pins.pytorch_wheel()):
        assert binding(flake, found[pin.name], "outputHash") == pin.sha256
    assert binding(flake, found[pins.llvm_source().name], "url") == pins.llvm_source().url
    assert not any("manylinux" in name for name in found)


def test_triton_mps_refuses_a_pytorch_that_cannot_load_metal_libraries(flake):
    with pytest.raises(ForgeError, match=r"nixpkgs has 2\.11\.0\.\s+Use the default Python"):
        flake.derivation("legacyPackages.aarch64-darwin.python312.triton-mps")


@pytest.mark.parametrize("attribute", ["packages.aarch64-linux.triton", MAC])
@pytest.mark.parametrize(("name", "source"), [("triton-llvm", "llvm_source"), ("triton-raw-wheel", "triton_source")])
def test_the_source_origin_accepts_what_nix_passes_it(flake, forge, tmp_path, attribute, name, source):
    """It must get as far as opening the source, which is not there."""
    found = closure(flake, value(flake, attribute, FROM_SOURCE))
    script = binding(flake, next(path for key, path in found.items() if key.startswith(name)), "buildCommand")
    script = re.sub(r"/nix/store/\S+/bin/python\S+", '"$python"', script)
    script = script.replace("/nix/store/", f"{flake.nix.on_disk('/nix/store')}/")
    variables = {"PATH": "/usr/bin:/bin", "out": str(tmp_path / "out"), "python": sys.executable}
    done = subprocess.run(["sh", "-ec", script], env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert re.match(rf"error: No such file or directory: \S+-{getattr(forge.pins, source)().name}\n", done.stderr)


def evaluate_as_it_is(nix, project):
    """With no copy in between, as plain `nix build` reads a checkout."""
    return Flake(nix, nix.add(project.root.rename(project.root.with_name("source"))), nix.add(STAND_IN))


def test_an_unrelated_edit_rebuilds_nothing(flake, nix, checkout):
    for name in (
        "src/triton_forge/inputs/store.py",
        "src/triton_forge/steps/compile/llvm.py",
        "src/triton_smoke/cli.py",
    ):
        append(checkout.root / name)
    append(min((checkout.root / "patches/triton-msl").glob("*.patch")))
    for name in ("patches/triton/3.9/9999-other-line.patch", "src/triton_forge/steps/.env", "licenses/llvm.txt.orig"):
        files.write_text(checkout.root / name, "")
    edit(checkout.root / "pins.toml", 'version = "3.9.0"', 'version = "3.9.1"')
    (checkout.root / "patches/triton/notes.txt").write_text("not a patch")
    edit(checkout.root / "pins.toml", f'cmake = "{checkout.pins.tool("cmake")}"', 'cmake = "99" # newer')
    assert evaluate_as_it_is(nix, checkout).derivation(ARM) == flake.derivation(ARM)


@pytest.mark.parametrize(
    "pattern",
    [
        "patches/triton/*/0002-*",
        "overlay/triton/_forge/record.py",
        "src/triton_forge/steps/finish/steps.py",
        "licenses/llvm.txt",
    ],
)
def test_an_edit_to_an_input_rebuilds(flake, nix, checkout, pattern):
    append(next(checkout.root.glob(pattern)))
    assert evaluate_as_it_is(nix, checkout).derivation(ARM) != flake.derivation(ARM)


def test_moving_triton_or_a_patch_does_not_rebuild_llvm(flake, nix, checkout):
    pins = checkout.pins
    edit(checkout.root / "pins.toml", f"build = {pins.forge.build}", f"build = {pins.forge.build + 1}")
    edit(checkout.root / "pins.toml", f'version = "{pins.triton.version}"', 'version = "3.8.9"')
    edit(checkout.root / "pins.toml", pins.triton.source.sha256, "1" * 64)
    append(min((checkout.root / "patches/triton").rglob("*.patch")))
    for name in ("finish/steps.py", "sbom.py"):
        append(checkout.root / "src/triton_forge/steps" / name)
    edited, llvm = evaluate_as_it_is(nix, checkout), f"triton-llvm-{pins.llvm.commit[:8]}"
    before, after = (value(each, MAC, FROM_SOURCE) for each in (flake, edited))
    assert before != after
    assert closure(edited, after)[llvm] == closure(flake, before)[llvm]


def test_pins_as_windows_saves_them_give_the_same_derivations(flake, nix, checkout):
    path = checkout.root / "pins.toml"
    text = re.sub('"[0-9a-f]{40,64}"', lambda digest: digest[0].upper(), path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    edited = evaluate_as_it_is(nix, checkout)
    assert [edited.derivation(name) for name in (ARM, MAC)] == [flake.derivation(name) for name in (ARM, MAC)]


def test_pins_of_a_newer_format_are_refused(nix, checkout):
    edit(checkout.root / "pins.toml", "format = 2", "format = 3")
    with pytest.raises(ForgeError, match=r"pins\.toml has format 3"):
        evaluate_as_it_is(nix, checkout).derivation(ARM)


@pytest.mark.parametrize("command", [("statix", "check"), ("deadnix", "--fail")], ids=lambda command: command[0])
def test_the_nix_linters_pass(tool_env, project, command):
    for path in ("flake.nix", "nix", STAND_IN):
        words = [tool_env("test-tools") / "bin" / command[0], *command[1:], project / path]
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
