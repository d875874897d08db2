"""`triton-mps check` and `triton-mps replay`."""

import dataclasses
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from triton_apple import settings
from triton_apple.checking import sessions
from triton_apple.checking.sessions import Request


def check(arguments: Sequence[str], request: Request, environment: Mapping[str, str]) -> int:
    """Runs Python with `arguments`. The status is the program's if that failed, or else 1 if anything was found."""
    request.check()
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", prefix="triton-mps-check-") as journal:
        told = json.dumps(dataclasses.asdict(dataclasses.replace(request, journal=journal.name)))
        status = _run([sys.executable, *arguments], {**environment, sessions.VARIABLE: told})
        entries = [json.loads(line) for line in journal]
    kernels = {entry["kernel"] for entry in entries if "kernel" in entry}
    findings = list({tuple(entry["finding"]): entry for entry in entries if "finding" in entry}.values())
    print(_summary(len(kernels), findings), file=sys.stderr)
    return (128 - status if status < 0 else status) or int(bool(findings) or not kernels)


def _run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Ctrl-C reaches the program by itself, and what was found until then is still worth telling."""
    with subprocess.Popen(command, env=environment) as program:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, _: program.send_signal(number))
        return program.wait()


def _summary(kernels: int, findings: Sequence[Mapping[str, Any]]) -> str:
    if not kernels:
        return "triton-mps check: no kernel was launched through triton-apple, so nothing was checked"
    errors = sum(finding["is_error"] for finding in findings)
    counts = f"{_count(errors, 'error')} and {_count(len(findings) - errors, 'warning')}" if findings else "nothing"
    lines = [
        *(finding["text"] for finding in findings),
        f"triton-mps check: found {counts} in {_count(kernels, 'kernel')}",
    ]
    if not settings.uses_the_cpu():
        lines.append("On the GPU, races and undefined values are not looked for. For those, set TRITON_MPS_DEVICE=cpu.")
    return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def replay(path: Path) -> int:
    Request(compare=True).check()
    from triton.runtime import driver

    from triton_apple.checking.reproductions import Reproduction

    reproduction = Reproduction.load(path)
    differences = reproduction.differences(driver.active.launcher_cls, driver.active.device)
    verdict = "differs from the interpreter:" if differences else "agrees with the interpreter."
    print(f"On {driver.active.device.name}, {reproduction.name} {verdict}", *differences, sep="\n  ")
    return int(bool(differences))
