"""The manual agrees with the product: its links lead somewhere, and its reference leaves nothing out."""

import re
import shlex
import subprocess

import pytest

from tests.project import pages
from tests.project.pages import ROOT
from triton_forge import cli
from triton_forge.inputs import tables

MANIFEST = tables.read(ROOT / "pixi.toml")
TASKS = MANIFEST["tasks"] | MANIFEST["feature"]["lint"]["tasks"] | MANIFEST["target"]["linux"]["tasks"]
REFERENCE = (ROOT / "docs/reference.md").read_text()
TESTS = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
every_page = pytest.mark.parametrize("page", pages.ALL, ids=lambda path: str(path.relative_to(ROOT)))


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in pages.sections(page)}


def tracked(pattern, *paths):
    return set(subprocess.check_output(["git", "grep", "-ohE", pattern, "--", *paths], cwd=ROOT, text=True).split())


@every_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_each_page_that_the_code_names_exists():
    named = tracked(r"docs/[a-z/-]+\.md", "src", "overlay", "benchmarks", "tools", "docker", "pins.toml")
    assert named and not [name for name in named if not (ROOT / name).exists()]


@every_page
def test_the_tasks_commands_and_paths_that_a_page_names_exist(page):
    text = page.read_text()
    for task, rest in re.findall(r"pixiw? run ([a-z][\w-]*)([^`|#&\n]*)", text):
        assert task in {"python", "triton-forge", *TASKS}
        program, *words = shlex.split(f"{TASKS[task]['cmd'] if task in TASKS else task} {rest}")
        if program == "triton-forge" and words and not words[0].isupper() and "[" not in rest:  # no synopsis
            assert cli.parse(words).run
    paths = re.findall(r"[` ]((?:tests|tools|src|overlay)/[a-z_0-9/.]+)[` \n]", text)
    assert not [path for path in paths if not (ROOT / path).exists()]
    assert not [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in TESTS]


def test_the_users_pages_stay_short():
    assert sum(len((ROOT / page).read_text().split()) for page in pages.FOR_USERS) < 7000


@pytest.mark.parametrize(("section", "test"), pages.RUN_ELSEWHERE.items())
def test_a_section_that_is_run_elsewhere_has_its_test(section, test):
    assert section[1] in pages.sections(section[0]) and f"def {test}(" in TESTS


@pytest.mark.parametrize("page", pages.FOR_USERS)
def test_no_command_hides_in_prose_where_no_test_would_run_it(page):
    command = r"`(?:\./pixiw|conda|docker|micromamba|nix|pip|pixi|python3?|triton-[a-z]+|uv) [^`]+`"
    for heading, text in pages.sections(page).items():
        assert (page, heading) in pages.RUN_ELSEWHERE or not re.findall(command, text), heading


def test_the_reference_has_every_task_command_and_flag():
    commands = ["src/triton_forge/cli", "overlay/triton/_forge/cache/cli.py", "src/triton_apple/cli.py"]
    flags = tracked('"--[a-z-]+"', *commands, "src/triton_smoke/cli.py", "src/triton_smoke/doctor/cli.py")
    names = {*TASKS, *cli.COMMANDS, *(flag.strip('"') for flag in flags)}
    names -= {
        "--build-platform",
        "--recipe",
        "--render-only",
        "--target-platform",
    }  # which `render` gives rattler-build
    assert len(flags) > 40 and not [name for name in names if not re.search(rf"[`\[ ]{name}[` \]]", REFERENCE)]


def test_the_reference_has_every_variable_of_ours():
    names = tracked("TRITON_(FORGE|MPS|MSL|AUTOTUNING|READONLY|DEEPBIND)[A-Z_]*", "src", "overlay", "pixi.toml")
    assert len(names) > 15 and not [name for name in names if name not in REFERENCE]


def test_every_patch_has_its_row():
    page = (ROOT / "docs/internals/triton.md").read_text()
    listed = {number for cell in re.findall(r"(?m)^\| ([\d, ]+) \|", page) for number in cell.split(", ")}
    assert listed == {path.name[:4] for path in ROOT.glob("patches/triton/*/*.patch")}
