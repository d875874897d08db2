import codecs
import copy
import functools
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.tags import cpython_tags
from packaging.utils import parse_wheel_filename

from triton_forge.inputs import excerpts, pins, tables, versions
from triton_forge.inputs.project import Project
from triton_forge.steps import portable, sbom
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

PATH = Project.find().root / "pins.toml"
TEXT = PATH.read_text()
TABLE = tables.read(PATH)
RELEASED = PATH.with_name("tests") / "fixtures/pins_format_1.toml"
PINS = pins.load(PATH)
SHA256 = PINS.triton.source.sha256
JUNK = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def load(tmp_path, data):
    (tmp_path / "pins.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return pins.load(tmp_path / "pins.toml")


def places(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from places(value, (*path, key))


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.encode("utf-16"),
        TEXT.replace(SHA256, SHA256.upper()),
        TEXT.replace(SHA256, f" {SHA256} "),
        TEXT.replace("sha256 =", "SHA256 =").replace("[llvm", "[LLVM").replace("format =", "Format ="),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "upper-case hash", "padded hash", "upper-case keys"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    assert load(tmp_path, data).every_line() == PINS.every_line()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'archive = "https://github.com/triton-lang',
            'archiev = "https://github.com/triton-lang',
            "unknown key triton.archiev\n  fix: did you mean triton.archive",
        ),
        (f'sha256 = "{SHA256}", ', "", "triton.lines.3.8.source.sha256 is missing"),
        (SHA256, SHA256[:-1], "write 64 hexadecimal digits"),
        ("[llvm]", '[llvm]\ncommit = "abc"', "unknown key llvm.commit"),
        ("format = 2", 'format = "2"', "write a whole number"),
        ("format = 2", "format = 3\nnew = 1", "has format 3, and this triton-forge reads format 2"),
        ('default = "3.8"', 'default = "3.6"', "triton.default is not among triton.lines"),
        ('version = "3.9.0"', 'version = "3.10.0"', "the line 3.9 holds Triton 3.10.0"),
        ("cp312-abi3 =", "cp312-none =", "write a wheel's tag such as"),
        ("apple = true", 'apple = "yes"', "write true or false"),
        (f'date = "{PINS.forge.date}"', 'date = "2026-02-30"', "write a day that exists"),
        ('"2.14" = {', '"2.41" = {', "pytorch.pairs has no row for pytorch.version"),
        (f'python = "{PINS.forge.python}"', "python = 3.10", "forge.python is 3.1\n.*in quotes"),
        (f'python = "{PINS.forge.python}"', 'python = "3.9"', "not among the Pythons of Triton 3.7"),
        (f'version = "{PINS.triton.version}"', 'version = "3.8.0; rm -r ~"', "write a version such as"),
        (f'version = "{PINS.triton.version}"', 'version = "3.8.0', r"not valid TOML.*line \d+"),
        ("wheels.linux-64", "wheels.linux-65", "one of linux-aarch64"),
        ("format = 2", "format = " + "[" * 5000, "nested too deeply|not valid TOML"),
        ("format = 2", "#" * tables.MAX_BYTES, "larger than the limit"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, old, new, message):
    assert old in TEXT
    with pytest.raises(ForgeError, match=message):
        load(tmp_path, TEXT.replace(old, new))


@given(st.sampled_from(list(places(TABLE))), JUNK)
def test_any_value_in_any_place_is_read_or_refused(place, junk):
    document = table = copy.deepcopy(TABLE)
    for key in place[:-1]:
        table = table[key]
    table[place[-1]] = junk
    try:
        read = pins.parse(document)
    except ForgeError as error:
        assert "pins.toml" in error.problem
    else:
        assert pins.parse(tables.encode(read)) == read


@pytest.mark.parametrize("line", PINS.every_line(), ids=PINS.lines)
def test_every_python_has_a_wheel_that_pip_would_install_on_every_linux_target(line):
    for target, python in itertools.product((t for t in TARGETS.values() if t.is_linux), line.forge.pythons):
        _, version, _, tags = parse_wheel_filename(line.triton_wheel(target, python).name)
        abi, platform = versions.python_tag(python), f"manylinux_2_28_{target.machine}"
        assert str(version) == line.triton.version
        assert tags & set(cpython_tags(versions.release(python)[:2], [abi], [platform]))


def test_the_file_of_the_first_release_opens_as_one_line():
    old = pins.load(RELEASED)
    assert (old.lines, old.for_line("3.8"), old.for_pytorch("2.14.1")) == (("3.8",), old, old)
    assert (old.forge.build, old.forge.epoch, str(old.cuda_pytorch)) == (1, 315532800, ">=2.14.0,<2.15")
    wheel = old.triton_wheel(TARGETS["linux-64"], "3.12")
    assert wheel.name == "triton-3.8.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl"
    assert (wheel.sha256[:8], wheel.size, old.llvm_source().sha256[:8]) == ("e91ffa46", 247972921, "c165c01a")


@given(st.sampled_from(list(places(tables.read(RELEASED)))), st.none() | JUNK)
def test_a_damaged_file_of_the_first_release_is_read_or_refused(place, junk):
    document = tables.read(RELEASED)
    table = functools.reduce(dict.get, place[:-1], document)
    table.pop(place[-1]) if junk is None else table.update({place[-1]: junk})
    try:
        assert pins.parse(document).lines
    except ForgeError as error:
        assert "pins.toml" in error.problem


def test_a_line_is_chosen_by_its_name_its_version_or_its_pytorch():
    assert [PINS.for_line(name).line for name in ("3.7", " 3.9.0")] == ["3.7", "3.9"]
    chosen = {torch: PINS.for_line("3.9").for_pytorch(torch).line for torch in ("2.12", "2.13.0", "2.14.1", "2.16")}
    assert chosen == {"2.12": "3.7", "2.13.0": "3.7", "2.14.1": "3.8", "2.16": "3.9"}
    takers = [str(each.cuda_pytorch) for each in PINS.every_line()]
    assert takers == [">=2.12.1,<2.14", ">=2.14.0,<2.15", ">=2.15.0,<2.17"]


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda: PINS.for_line("3.7.0"), r"no Triton '3.7.0'\n.*3.7 \(3.7.1\)"),
        (lambda: PINS.for_pytorch("2.12.0"), r"asks for Triton >=3.7.0,<3.7.1, which is not pinned\n.*2.12.1, 2.13"),
        (lambda: PINS.for_pytorch("newest"), "does not say which Triton PyTorch 'newest' asks for"),
        (lambda: PINS.for_line("3.9").python_named("3.10"), "Triton 3.9 has no Python 3.10"),
    ],
)
def test_a_choice_that_is_not_pinned_is_told_the_others(choose, message):
    with pytest.raises(ForgeError, match=message):
        choose()


def test_nvidia_has_a_package_for_each_ptxas():
    for line in PINS.every_line():
        assert [line.cuda.package_of(name).pypi[-4:] for name in ("ptxas", "ptxas-blackwell")] == ["cu12", "nvcc"]


def test_triton_smoke_gets_the_same_excerpt_whatever_else_changes(tmp_path):
    edited = TEXT.replace(SHA256, "0" * 64).replace('cmake = "', 'cmake = "1.').replace("\n", " # note\r\n")
    assert excerpts.for_smoke(load(tmp_path, edited).for_line("3.9")) == excerpts.for_smoke(PINS)
    excerpt = json.loads(excerpts.for_smoke(PINS))
    for place in places(excerpt):
        ours, whole = (functools.reduce(dict.get, place, table) for table in (excerpt, TABLE))
        assert isinstance(ours, dict) or ours == whole


@pytest.mark.parametrize("line", PINS.every_line(), ids=PINS.lines)
def test_the_steps_which_get_no_pins_agree_with_them(line):
    assert line.triton.apple == (line.line in portable.LINES)
    assert f"{line.triton.bindings}.txt" in sbom.license_files("triton", None, sbom.Build(line.line))


def test_the_pinned_projects_accept_each_other():
    assert PINS.triton.version in PINS.pytorch.triton
    assert PINS.triton.version in PINS.triton_msl.triton
    assert PINS.pytorch.version in PINS.pytorch.accepts


def test_a_range_holds_its_start_and_not_its_end():
    tried = ("2.12.9", "2.13", "2.14.1+cpu", "2.15.0")
    assert [version in pins.Range("2.13.0", "2.15") for version in tried] == [False, True, True, False]
