"""Asks conda-forge for packages by name, through the user's own mirror, proxy and login settings."""

import asyncio
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import rattler
import yaml
from rattler import exceptions, package_streaming

from triton_forge.inputs.pins import Pins
from triton_forge.inputs.transfer import OFFLINE_FIX, POLL_SECONDS, Transfer, timeout, without_login
from triton_forge.steps import files, programs
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import Target

CONDARC_LIMIT = 1 << 20
SOLVE_TIMEOUTS = 10  # rattler does not tell how an index is coming along, so the whole solve has a limit


class Unsolvable(ForgeError):
    pass


@functools.cache
def _config() -> rattler.Config:
    return rattler.Config.load_from_default_locations("pixi")


def client() -> rattler.Client:
    return rattler.Client.from_config(_config())


def channel() -> rattler.Channel:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or _condarc_alias()
    return rattler.Channel("conda-forge", rattler.ChannelConfig(alias.rstrip("/") + "/") if alias else None)


def _condarc_alias() -> str | None:
    path = Path(os.environ.get("CONDARC") or Path.home() / ".condarc")
    try:
        settings = yaml.safe_load(files.read_text(path, CONDARC_LIMIT)) if path.is_file() else None
    except yaml.YAMLError as error:
        raise ForgeError(f"{path} is not valid YAML: {error}", "correct it") from None
    return settings.get("channel_alias") if isinstance(settings, dict) else None


def download(path: str, destination: Path, fix: str) -> None:
    destination.unlink(missing_ok=True)
    receive(path, Transfer(destination, path), fix)


def receive(path: str, transfer: Transfer, fix: str = OFFLINE_FIX) -> None:
    url = channel().base_url + path
    transfer.origin = without_login(url)
    refusals: list[Exception] = []

    def write(chunk: bytes) -> None:
        try:
            transfer.write(chunk)
        except (ForgeError, OSError) as error:
            refusals.append(error)  # rattler keeps only its text
            raise

    async def watch() -> None:
        task = asyncio.create_task(package_streaming.download_to_writer(client(), url, SimpleNamespace(write=write)))
        while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
            transfer.check()
        if error := task.exception():
            problem = without_login(f"cannot download {path} from conda-forge: {error}")
            raise refusals[0] if refusals else ForgeError(problem, fix)

    asyncio.run(watch())


def virtual_packages(target: Target, pins: Pins) -> list[rattler.GenericVirtualPackage]:
    """The oldest host that we promise to run on, so that a solve does not depend on the host that makes it."""
    system = {"__linux": "4.18", "__glibc": pins.linux.glibc} if target.is_linux else {"__osx": pins.metal.macos.min}
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__unix": "0", **system}.items()
    ]


def as_record(path: str, entry: Mapping[str, Any]) -> rattler.RepoDataRecord:
    """The package at subdir/file, from its entry in an index."""
    fields = {**entry, "build": rattler.BuildString(entry["build"]), "sha256": bytes.fromhex(entry["sha256"])}
    url = channel().base_url
    return rattler.RepoDataRecord(rattler.PackageRecord(**fields), path.partition("/")[2], url + path, url)


def solve(
    specs: Sequence[str],
    target: Target,
    pins: Pins,
    cache: Path,
    first: Sequence[Path] = (),
    extra: Sequence[rattler.RepoDataRecord] = (),
    pinned: Sequence[rattler.RepoDataRecord] = (),
) -> list[rattler.RepoDataRecord]:
    """`first` are local channels that take priority. No channel need have `extra`, nor `pinned`, which must stay."""
    seconds = SOLVE_TIMEOUTS * timeout()
    solving = rattler.solve(
        [*(rattler.Channel(directory.as_uri()) for directory in first), channel()],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata", client=client()),
        platforms=[rattler.Subdir(target.name), rattler.Subdir("noarch")],
        virtual_packages=virtual_packages(target, pins),
        additional_packages=extra,
        pinned_packages=pinned,
    )
    try:
        return asyncio.run(asyncio.wait_for(solving, seconds))
    except asyncio.TimeoutError:
        problem = f"the index of {without_login(channel().base_url)} did not arrive within {seconds:g} s"
        raise ForgeError(problem, "check the network and your mirror, or raise TRITON_FORGE_TIMEOUT") from None
    except exceptions.SolverError as error:
        raise Unsolvable(
            f"conda-forge cannot give {', '.join(specs)} for {target.name}:\n{programs.tail(str(error))}",
            "check the versions in pins.toml, and that your mirror has this platform",
        ) from None
    except exceptions.GatewayError as error:
        programs.raise_if_disk_full(str(error))
        raise ForgeError(f"cannot read conda-forge's index: {error}", "check the network and your mirror") from None
