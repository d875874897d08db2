"""The five installers behind one interface, each working on an environment and a cache of its own."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.fixtures.audit_packages import ROOT

SITE = "https://triton.example"  # as the manual writes it
MANUAL = (ROOT / "docs/install.md").read_text()
PYTHON_INSTALLERS = ["pip", "uv"]
CONDA_INSTALLERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("conda", "micromamba", "pixi")]


def output(*words, status=0, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr


def manual_file(name, site):
    """The manual's example of this file, for this site."""
    (text,) = re.findall(rf"```toml\n# {re.escape(name)}\n(.*?)```", MANUAL, re.DOTALL)
    return text.replace(SITE, site)


@dataclass(frozen=True)
class Venv:
    installer: str
    prefix: Path

    @classmethod
    def create(cls, installer, prefix, *flags):
        output(sys.executable, "-m", "venv", "--without-pip", *flags, prefix)
        return cls(installer, prefix)

    @property
    def python(self):
        return self.prefix / "bin/python"

    @property
    def site_packages(self):
        return next(self.prefix.glob("lib/python*/site-packages"))

    def run(self, verb, *words, status=0):
        """`words` are pip's, which uv takes too."""
        if self.installer == "uv":
            command = ["uv", "pip", verb, "--python", self.python, "--cache-dir", self.prefix.with_name("uv cache")]
        else:
            own = {"install": ["--no-compile"], "uninstall": ["--yes"]}.get(verb, [])
            command = ["pip", "--python", self.python, "--no-cache-dir", verb, *own]
        return output(sys.executable, "-m", *command, *words, status=status)

    def says(self, code, status=0, **variables):
        return output(self.python, "-c", code, status=status, env=variables, cwd="/").strip()


@dataclass(frozen=True)
class Conda:
    """conda, micromamba or pixi."""

    program: Path
    directory: Path

    @property
    def prefix(self):
        return self.directory / (".pixi/envs/default" if self.program.name == "pixi" else "envs/triton")

    def run(self, *words, status=0):
        settings = {
            "CONDA_PKGS_DIRS": self.directory / "packages",
            "CONDA_ENVS_PATH": self.directory / "envs",
            "MAMBA_ROOT_PREFIX": self.directory,
            "PIXI_CACHE_DIR": self.directory / "cache",
            "CONDA_REGISTER_ENVS": "false",
            "CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY": "false",
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
            "CONDA_NOTIFY_OUTDATED_CONDA": "false",
        }
        if certificates := os.environ.get("SSL_CERT_FILE"):
            settings["MAMBA_SSL_VERIFY"] = certificates  # micromamba would read only those of its own environment
        self.directory.mkdir(parents=True, exist_ok=True)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PIXI_")}
        return output(self.program, *words, status=status, env=environment | settings, cwd=self.directory)

    def write_manifest(self, text, conda_forge="conda-forge"):
        """With an empty name map, so that pixi asks no outside service."""
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / "map.json").write_text("{}")
        mapped = text.replace("[workspace]", '[workspace]\nconda-pypi-map = { "conda-forge" = "map.json" }')
        (self.directory / "pixi.toml").write_text(mapped.replace("conda-forge", conda_forge))

    def install(self, channels, *specs):
        listed = [word for channel in channels for word in ("-c", channel)]
        if self.program.name != "pixi":
            verb = "install" if self.prefix.exists() else "create"
            return self.run(verb, "-y", "-p", self.prefix, "--override-channels", *listed, *specs)
        if not self.prefix.exists():
            self.run("init", *listed)
        return self.run("add", *specs)

    def upgrade(self, channel, name):
        if self.program.name == "pixi":
            return self.run("update", name) + self.run("install")
        return self.run("update", "-y", "-p", self.prefix, "--override-channels", "-c", channel, name)
