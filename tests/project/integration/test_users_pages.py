"""Follows the README and each users' page as a reader would: saves the examples, and types the commands."""

import os
import subprocess
import sys

import pytest

from tests.project import pages
from tools.stand_ins.apple_mac import Mac
from tools.stand_ins.apple_runs import Macs
from triton_forge.steps.targets import host_target

pytestmark = pytest.mark.skipif(not host_target().is_linux, reason="these need the simulated Mac, or CUDA's packages")

# The machine that each page is read on. Those that run triton-smoke are slow.
MACHINES = [
    ("README.md", "mac"),
    ("docs/tuning-and-cache.md", "cpu"),
    ("docs/differences.md", "cuda"),
    pytest.param("docs/mac.md", "mac", marks=pytest.mark.slow),
    pytest.param("docs/nvidia.md", "cuda", marks=pytest.mark.slow),
    pytest.param("docs/troubleshooting.md", "cuda", marks=pytest.mark.slow),
]


def shell(script, directory, variables):
    variables = {name: str(value) for name, value in variables.items()}
    done = subprocess.run(["/bin/bash", "-ec", script], cwd=directory, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout


def save_the_readmes_kernel(directory):
    """Gives its commands for a GPU, and for no GPU."""
    kernel, *commands = pages.blocks("README.md", "Run a kernel")
    (directory / kernel.file_name).write_text(kernel.text)
    return [command.text for command in commands]


@pytest.fixture
def variables(request, machine, tmp_path, tmp_path_factory):
    python = request.getfixturevalue("installed_python" if machine == "cuda" else "mps_python")
    chosen = {"HOME": tmp_path, "PATH": os.defpath}
    if machine != "cuda":
        chosen |= Macs(python, tmp_path_factory).variables
        chosen |= Mac().install(tmp_path) if machine == "mac" else {"TRITON_MPS_DEVICE": "cpu"}
    return chosen | {"PATH": f"{python.parent}{os.pathsep}{chosen['PATH']}"}


@pytest.mark.parametrize(("page", "machine"), MACHINES)
def test_a_page_works_from_top_to_bottom(page, variables, tmp_path):
    save_the_readmes_kernel(tmp_path)
    headings = [heading for heading in pages.sections(page) if (page, heading) not in pages.RUN_ELSEWHERE]
    blocks, printed = [block for heading in headings for block in pages.blocks(page, heading)], None
    assert blocks
    for block, after in zip(blocks, [*blocks[1:], None], strict=True):
        if block.language == "text":
            assert printed == block.text
        elif block.language == "python":
            (tmp_path / block.file_name).write_text(block.text)
            if not (after and after.language == "sh" and block.file_name in after.text):
                printed = shell(f"python {block.file_name}", tmp_path, variables)
        else:
            # At its default size, the benchmark would take hours on a CPU.
            printed = shell(block.text.replace("triton-mps bench", "triton-mps bench --size 64"), tmp_path, variables)
            assert "twice.py" not in block.text or printed == "True\n"


def test_no_page_is_left_out():
    followed = {getattr(row, "values", row)[0] for row in MACHINES}
    for page in set(pages.FOR_USERS) - followed:
        assert all((page, each) in pages.RUN_ELSEWHERE for each in pages.sections(page) if pages.blocks(page, each))


def install(heading, then, tool_env, directory, **variables):
    (commands,) = pages.blocks("README.md", heading)
    settings = {"CONDA_ENVS_PATH": directory / "envs", "CONDA_PKGS_DIRS": directory / "packages"}
    settings |= {"CONDA_REGISTER_ENVS": "false", "PATH": f"{tool_env('test-installers')}/condabin:{os.environ['PATH']}"}
    settings |= {"TRITON_CACHE_DIR": directory / "kernels", "READER": directory}
    script = f'eval "$(conda shell.bash hook)"\n{commands.text}cd "$READER"\n{then}'
    outside_pixi = {name: value for name, value in os.environ.items() if not name.startswith(("CONDA_", "PIXI_"))}
    return shell(script, pages.ROOT, outside_pixi | settings | variables)


@pytest.mark.slow
def test_the_readme_installs_metal_and_its_kernel_runs(tool_env, tmp_path):
    _, with_no_gpu = save_the_readmes_kernel(tmp_path)
    assert install("On a Mac, or on Linux with no GPU", with_no_gpu, tool_env, tmp_path).endswith("\nTrue\n")


@pytest.mark.slow
def test_the_readme_installs_a_triton_for_cuda_that_passes(tool_env, tmp_path):
    """PyTorch for CUDA is 3 GB, so pip only plans to install it. `test-line` does install it."""
    only_plan = {"PIP_DRY_RUN": "1", "PIP_USE_FEATURE": "fast-deps"}
    said = install("On Linux with an NVIDIA GPU", "triton-smoke", tool_env, tmp_path, **only_plan)
    (plan,) = [line for line in said.splitlines() if line.startswith("Would install")]
    assert "torch-" in plan and "triton" not in plan and " 0 failed" in said


@pytest.mark.slow
def test_the_readme_builds_for_other_machines(forge):
    (command,) = pages.blocks("README.md", "For another machine")
    shell(command.text, pages.ROOT, os.environ)
    assert all(list(forge.channel.glob(f"{target}/triton-3.*.conda")) for target in ("linux-aarch64", "osx-arm64"))


@pytest.mark.slow
def test_the_readmes_test_commands_are_run():
    (commands,) = pages.blocks("README.md", "Test the project")
    metal, suite = commands.text.splitlines()
    assert suite in (pages.ROOT / ".ci/run").read_text().splitlines()
    assert " 0 failed" in shell(metal, pages.ROOT, os.environ)


def test_the_references_example_runs(tmp_path):
    (example,) = pages.blocks("docs/reference.md", "The build tool")
    assert "triton-mps-" in subprocess.check_output([sys.executable, "-c", example.text], cwd=pages.ROOT, text=True)
