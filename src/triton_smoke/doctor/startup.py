"""Whether `import triton` works, tried in a child process."""

import os
import re
import shlex
import sys
from collections.abc import Iterator

from triton_smoke import children
from triton_smoke.doctor.findings import Finding, Patience
from triton_smoke.doctor.installation import Installation

TRACE = f"{shlex.quote(sys.executable)} -X importtime -c 'import triton'  # shows where it stops"
LOADER_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH")


def check(triton: Installation, patience: Patience) -> Iterator[Finding]:
    answer = children.ask(children.python("import triton"), patience.seconds)
    summary = f"`import triton` {answer.failure}"
    if answer.timed_out:
        yield patience.ran_out("import-silent", summary, TRACE)
    elif answer.failure:
        yield Finding("error", "import-fails", summary, _fix(answer.failure, triton))
    else:
        yield Finding("ok", "imports", f"Triton {triton.full_version} imports from {triton.folder}")


def _fix(failure: str, triton: Installation) -> str:
    missing = re.search(r"No module named '(\w+)", failure)
    if missing and missing[1] != "triton":
        return triton.install(missing[1])
    wrong_library = "GLIBCXX" in failure or "CXXABI" in failure
    suspects = [name for name in LOADER_VARIABLES if os.environ.get(name)]
    if suspects and (wrong_library or failure.startswith("crashed") or "undefined symbol" in failure):
        return f"unset {' '.join(suspects)}  # if that does not help: {triton.reinstall()}"
    return "conda install -c conda-forge libstdcxx" if wrong_library else triton.reinstall()
