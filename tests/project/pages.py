"""Reads the README and the manual, for the tests that run what they show."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
ALL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
FOR_USERS = [
    "README.md",
    *(f"docs/{name}.md" for name in ("install", "mac", "nvidia", "tuning-and-cache", "troubleshooting", "differences")),
]

# test_users_pages.py follows each users' page from top to bottom, except for these sections. They need a setting of
# their own, such as a web server or a new conda installation, which the named test provides.
RUN_ELSEWHERE = {
    ("README.md", "On a Mac, or on Linux with no GPU"): "test_the_readme_installs_metal_and_its_kernel_runs",
    ("README.md", "On Linux with an NVIDIA GPU"): "test_the_readme_installs_a_triton_for_cuda_that_passes",
    ("README.md", "For another machine"): "test_the_readme_builds_for_other_machines",
    ("README.md", "Test the project"): "test_the_readmes_test_commands_are_run",
    ("docs/install.md", "conda, pip and uv"): "test_one_command_gives_a_triton_that_passes_from_the_public_site",
    ("docs/install.md", "Switching to and from the official wheel"): (
        "test_conda_goes_from_the_official_wheel_or_the_first_release_to_ours_and_back"
    ),
    ("docs/install.md", "A uv project"): "test_the_manuals_uv_lock_holds_ours_for_both_machines_or_fails",
    ("docs/install.md", "A pixi project"): "test_the_manuals_pixi_project_locks_one_triton_beside_pytorchs_wheel",
    ("docs/nvidia.md", "Docker"): "test_the_image_launches_its_kernels_without_compiling_or_timing",
    ("docs/troubleshooting.md", "A kernel gives wrong numbers"): "test_the_manuals_bug_is_found_and_its_fix_passes",
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str

    @property
    def file_name(self):
        """An example that is a whole file has its name in a comment on its first line."""
        return named[1] if (named := re.match(r"# (\w+\.py)\n", self.text)) else None


def sections(page):
    """The text under each heading. A comment in a block of code is no heading."""
    found, heading = {}, None
    for match in re.finditer(r"(?ms)^```.*?^```\n|^#+ ([^\n]*)\n|^[^\n]*\n", (ROOT / page).read_text()):
        heading = match[1] or heading
        found[heading] = found.get(heading, "") + ("" if match[1] else match[0])
    return found


def blocks(page, heading):
    return [Block(*match) for match in FENCED.findall(sections(page)[heading])]
