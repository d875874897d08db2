"""The linters for what is not Python. They come from conda-forge."""

import subprocess


def test_shellcheck_passes(tool_env, project):
    subprocess.run([tool_env("test-tools") / "bin/shellcheck", project / ".ci/run"], check=True)


def test_actionlint_passes(tool_env, project):
    tools, workflows = tool_env("test-tools") / "bin", sorted(project.glob(".github/workflows/*.yml"))
    subprocess.run([tools / "actionlint", "-shellcheck", tools / "shellcheck", *workflows], cwd=project, check=True)
