"""The rules for files and whole packages, and archives that are not what they seem."""

import json
import random
import zipfile

import pytest

from tests.fixtures.audit_packages import ROOT, Entry, conda, findings, rules, wheel
from triton_forge.check.audit import package_rules, packages
from triton_forge.steps import archives, sbom

PLACEHOLDER = "/tmp/bld/rattler-build_a/host_env" + "_placehold" * 20
PYTHON = {version: [f"python_abi {version}.* *_cp3{version[2:]}"] for version in ("3.12", "3.13")}


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_both_conda_formats_are_read(tmp_path, suffix):
    (finding,) = findings(conda(tmp_path, {"good": b"text", "empty": b"", "bad": Entry(mode=0o666)}, suffix=suffix))
    assert (finding.path, finding.rule) == ("bad", "mode")


def test_a_platform_that_we_do_not_know_is_not_passed_in_silence(tmp_path):
    assert rules(conda(tmp_path, {}, subdir="win-64")) == ["machine"]
    assert rules(wheel(tmp_path, {}, tag="py3-none-musllinux_1_2_aarch64")) == ["machine"]


@pytest.mark.parametrize(
    "path",
    [
        "/forge/work/a.py",
        "/var/tmp/triton-forge-x1y2/a.py",
        "/b/bld/rattler-build_a/build_env/bin/cc",
        "/opt/conda/conda-bld/a_1/work",
        PLACEHOLDER + "/lib",
    ],
)
def test_a_build_path_is_a_finding_in_any_file(tmp_path, path):
    (finding,) = findings(wheel(tmp_path, {"a.pyc": b"\0\xff" + path.encode() + b"\0"}))
    assert finding.rule == "build-path" and path[:100] in finding.message


def test_words_that_resemble_build_paths_pass(tmp_path):
    files = {
        "a.txt": b"conda-forge/triton triton-forge-0.1 pip/build_env/ host_env_placehold",
        "info/recipe/a": b"/forge/a",
    }
    assert rules(conda(tmp_path, files)) == []


def test_a_prefix_that_conda_rewrites_passes_and_hides_no_other_path(tmp_path):
    listed = json.dumps({"paths": [{"_path": "a.cmake", "prefix_placeholder": f"/forge{PLACEHOLDER}"}]}).encode()
    text = f"/forge{PLACEHOLDER}/lib\n".encode() * 3
    assert rules(conda(tmp_path, {"info/paths.json": listed, "a.cmake": text})) == []
    assert rules(conda(tmp_path, {"b.cmake": text})) == ["build-path"]
    assert rules(conda(tmp_path, {"info/paths.json": listed, "a.cmake": text + b"/forge/work"})) == ["build-path"]


@pytest.mark.parametrize(("mode", "words"), [(0o4755, "setuid"), (0o646, "anyone can write"), (0o600, "cannot read")])
@pytest.mark.parametrize("pack", [conda, wheel])
def test_an_unsafe_or_unreadable_mode_is_a_finding(tmp_path, pack, mode, words):
    (finding,) = findings(pack(tmp_path, {"a": Entry(b"text", mode)}))
    assert finding.rule == "mode" and words in finding.message


def test_a_command_must_be_executable(tmp_path):
    assert rules(conda(tmp_path, {"bin/a": b"#!/bin/sh"})) == ["mode"]
    assert rules(conda(tmp_path, {"bin/a": Entry(b"#!/bin/sh", 0o775), "lib/b.py": b"#!/bin/sh"})) == []


def test_a_wheel_from_windows_has_no_modes_and_passes(tmp_path):
    metadata = {"sample-1.dist-info/METADATA": Entry(b"\xef\xbb\xbfName: sample\r\n", 0)}
    assert rules(wheel(tmp_path, {"a.py": Entry(b"pass", 0)} | metadata)) == []


@pytest.mark.parametrize(("target", "expected"), [("../bin/b", []), ("/etc/b", ["link"]), ("../../b", ["link"])])
def test_a_link_must_stay_in_the_environment(tmp_path, target, expected):
    assert rules(conda(tmp_path, {"lib/a": Entry(mode=0o777, symlink=target)})) == expected


def test_a_file_with_two_owners_is_reported_once(tmp_path):
    first, second = (conda(tmp_path, {"bin/tool": b"", name: b""}, name=name) for name in "ab")
    (finding,) = findings(second, first, first)
    assert (finding.package, finding.path, finding.rule) == (str(first), "bin/tool", "two-owners")
    assert second.name in finding.message


def test_a_noarch_package_shares_site_packages_with_every_python(tmp_path):
    noarch = conda(tmp_path, {"site-packages/t/a.py": b""}, name="b", subdir="noarch")
    variants = [
        conda(tmp_path, {f"lib/python{version}/site-packages/t/a.py": b""}, name="a", depends=depends)
        for version, depends in PYTHON.items()
    ]
    assert rules(*variants) == []
    assert rules(*variants, noarch) == ["two-owners"] * 2


def test_packages_that_never_meet_may_hold_the_same_file(tmp_path):
    files = {"site-packages/a.py": b""}
    ours = conda(tmp_path, files, name="a", depends=PYTHON["3.12"])
    assert rules(ours, conda(tmp_path, files, depends=PYTHON["3.12"])) == ["two-owners"]
    assert rules(ours, conda(tmp_path, files, depends=PYTHON["3.13"])) == []
    assert rules(ours, conda(tmp_path, files, subdir="linux-64")) == []
    assert rules(ours, wheel(tmp_path, {"a.py": b""})) == []


def test_wheels_are_compared_by_where_their_files_are_installed(tmp_path):
    ours = wheel(tmp_path, {"t/a.py": b""}, name="a")
    assert rules(ours, wheel(tmp_path, {"sample-1.data/purelib/t/a.py": b""}, tag="py3-none-any")) == ["two-owners"]
    assert rules(ours, wheel(tmp_path, {"t/a.py": b""}, tag="cp313-cp313-manylinux_2_28_aarch64")) == []


def test_a_package_over_its_budget_is_a_finding(tmp_path):
    budget = package_rules.BUDGETS[("triton-mps",)]
    assert rules(conda(tmp_path, {"a": bytes(budget)}, name="triton-mps")) == []
    assert rules(conda(tmp_path, {"a": bytes(budget + 1)}, name="triton-mps")) == ["size"]


def test_triton_and_its_cuda_tools_share_one_budget(tmp_path, monkeypatch):
    monkeypatch.setitem(package_rules.BUDGETS, ("triton", "triton-cuda-tools"), 300)
    triton = conda(tmp_path, {"a": bytes(200)}, name="triton")
    small, again, large = (conda(tmp_path, {"b": bytes(size)}, name="triton-cuda-tools") for size in (100, 100, 101))
    assert rules(triton, small, again) == []
    (finding,) = findings(triton, large)
    assert finding.message.startswith("triton + triton-cuda-tools installs")


def test_the_tools_of_another_line_do_not_count_against_a_triton(tmp_path, monkeypatch):
    monkeypatch.setitem(package_rules.BUDGETS, ("triton", "triton-cuda-tools"), 10_000)
    triton = wheel(tmp_path, {"a": bytes(4000)}, name="triton", version="3.8.0+forge.2")
    same, other = (wheel(tmp_path, {"b": bytes(4000)}, name="triton-cuda-tools", version=v) for v in ("3.8.0", "3.9.0"))
    assert (rules(triton, same), rules(triton, other)) == (["size"], [])


@pytest.mark.parametrize("pack", [conda, wheel])
def test_the_files_must_be_those_that_the_package_lists(tmp_path, pack):
    listing = "sample-1.dist-info/RECORD" if pack is wheel else "info/paths.json"
    listed = pack(tmp_path, {"kept": b"1", "empty": b"", "changed": b"1", "gone": b"1"})
    (claim,) = [member.content.read() for member in archives.members(listed, listing.__eq__)]
    found = findings(pack(tmp_path, {"kept": b"1", "empty": b"", "changed": b"", "stray": b"1", listing: claim}))
    assert {(finding.rule, *finding.message.split()[:2], finding.message.split()[-1]) for finding in found} == {
        ("payload", "lacks", "what", "gone"),
        ("payload", "holds", "what", "stray"),
        ("payload", "holds", "other", "changed"),
    }
    assert rules(pack(tmp_path, {"a": b"", listing: None})) == ["payload"]


def test_a_conda_package_with_its_payload_removed_is_a_finding(tmp_path):
    with zipfile.ZipFile(conda(tmp_path, {"a": b"1"})) as whole, zipfile.ZipFile(tmp_path / "a.conda", "w") as cut:
        for name in (name for name in whole.namelist() if not name.startswith("pkg-")):
            cut.writestr(name, whole.read(name))
    assert rules(tmp_path / "a.conda") == ["payload"]


@pytest.mark.parametrize("path", ["triton/_C/extra.txt", "triton_proton-1.data/scripts/proton"])
def test_no_other_package_of_ours_may_hold_a_path_of_the_official_triton(tmp_path, path):
    assert rules(wheel(tmp_path, {path: b""}, name="triton-proton")) == ["upstream-path"]
    assert rules(wheel(tmp_path, {path: b""}, name="triton")) == []
    assert rules(wheel(tmp_path, {"triton_proton/1/_C/extra.txt": b""}, name="triton-proton")) == []


@pytest.mark.parametrize("top", ["triton", "triton_cuda_tools/3.9.0"])
@pytest.mark.parametrize(
    ("path", "is_restricted"),
    [
        *((path, True) for path in ("bin/ptxas-blackwell", "bin/new", "include/cupti.h", "include/crt/cuda.h")),
        *((f"lib/cupti-blackwell/{name}", True) for name in ("libnvperf_host.so", "libcupti_static.a")),
        *((path, False) for path in ("include/cuda.h", "lib/libdevice.10.bc", "lib/cupti/libcupti.so.12", "driver.c")),
    ],
)
def test_a_public_package_holds_only_what_attachment_a_lists(tmp_path, top, path, is_restricted):
    eula = (ROOT / "licenses/nvidia-cuda-12.txt").read_bytes()
    package = wheel(tmp_path, {f"{top}/backends/nvidia/{path}": b""}, license=eula)
    assert (rules(package), rules(package, public=True)) == ([], ["restricted"] * is_restricted)


def test_the_portable_core_comes_with_no_native_backend_and_needs_no_licence_of_llvm(tmp_path):
    core = {"triton/_C/libtriton/__init__.py": b"", "triton/_C/libtriton.so": b"a digest"}
    assert rules(wheel(tmp_path, core)) == []
    assert rules(wheel(tmp_path, core | {"triton/backends/amd/compiler.py": b""})) == ["portable"]
    assert "license" in rules(wheel(tmp_path, {"triton/_C/libtriton.so": b"a digest"}))


def test_each_of_our_packages_has_a_budget():
    assert {names[0] for names in package_rules.BUDGETS} == set(sbom.CONTENTS)


@pytest.mark.parametrize("text", [None, b"\n"])
@pytest.mark.parametrize("pack", [conda, wheel])
def test_a_package_needs_a_licence(tmp_path, pack, text):
    assert rules(pack(tmp_path, {"a.py": b""}, license=text)) == ["license"]


def test_a_package_with_no_files_needs_no_licence(tmp_path):
    assert rules(conda(tmp_path, {}, license=None)) == []


def test_what_is_inside_needs_its_own_licence_under_any_name(tmp_path):
    files = {"triton/backends/nvidia/bin/ptxas": b""}
    (finding,) = findings(wheel(tmp_path, files))
    assert finding.rule == "license" and "holds ptxas" in finding.message
    eula = (ROOT / "licenses/nvidia-cuda-12.txt").read_bytes().replace(b"\n", b"\r\n")
    assert rules(wheel(tmp_path, files, license=eula)) == []


@pytest.mark.parametrize(
    ("pack", "files", "words"),
    [
        (conda, {"../a": b""}, "outside its folder"),
        (wheel, {"/etc/a": b""}, "outside its folder"),
        (conda, {"info/index.json": None}, "no readable info/index.json"),
        (conda, {"info/index.json": b"[" * 100_000}, "no readable info/index.json"),
        (conda, {"info/index.json": b"[]"}, "no name"),
        (conda, {"info/index.json": b'{"name": "a", "subdir": "noarch", "depends": 3}'}, "list of dependencies"),
        (conda, {"info/paths.json": b"\xff"}, "no readable info/paths.json"),
        (wheel, {"sample-1.dist-info/WHEEL": None}, "no dist-info"),
        (wheel, {"sample-1.dist-info/WHEEL": b"Tag: \xff"}, "no valid Tag"),
    ],
)
def test_a_malformed_package_is_a_finding_and_the_others_are_still_audited(tmp_path, pack, files, words):
    found = findings(pack(tmp_path, files), conda(tmp_path, {"a": Entry(mode=0o666)}))
    assert [finding.rule for finding in found] == ["archive", "mode"]
    assert words in found[0].message


def test_metadata_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "MAX_TEXT_BYTES", 5000)
    (finding,) = findings(conda(tmp_path, {}, license=bytes(5000)))
    assert "more than 5,000 bytes of metadata" in finding.message


@pytest.fixture(params=["wheel", ".conda", ".tar.bz2"])
def sound(request, tmp_path):
    files = {"a": random.Random(1).randbytes(3000)}
    return wheel(tmp_path, files) if request.param == "wheel" else conda(tmp_path, files, suffix=request.param)


def test_an_archive_that_is_cut_short_is_a_finding(sound):
    whole = sound.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 30):
        sound.write_bytes(whole[:length])
        assert rules(sound) == ["archive"], length


def test_a_scrambled_archive_gives_findings_and_never_an_exception(sound):
    whole, choose, seen = sound.read_bytes(), random.Random(7), set()
    for _ in range(150):
        data = bytearray(whole)
        data[choose.randrange(-300, 100)] = choose.choice((0, 0xFF, choose.randrange(256)))
        sound.write_bytes(data)
        seen.update(rules(sound))
    assert "archive" in seen


def test_a_files_name_cannot_steer_the_terminal(tmp_path):
    (finding,) = findings(conda(tmp_path, {"é\x1b[2J\n": Entry(mode=0o666)}))
    assert str(finding) == f"{finding.package}: é\\x1b[2J\\n: has mode 666: anyone can write it [mode]"
