"""Builds a suite's TTIR with the Triton on the path.

    python -m tools.oracle FILE SUITE [ARGUMENT...]

The portable core writes what it built into FILE. The native core then reads FILE, and prints how the two compare.
"""

import collections
import difflib
import json
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

import triton
from triton._C import libtriton
from triton._C.libtriton import ir

from tools.oracle import suites
from tools.oracle.front_end import build

TRITON = str(Path(triton.__file__).parent)
FLOAT = r"-?\d\.\d+(?:[eE][-+]\d+)?|-?\d+\.\d+|0x[0-9A-F]+"


def record(make_source):
    built = build(make_source)
    return {"error": built} if isinstance(built, str) else {"text": str(built).replace(TRITON, "$TRITON")}


def generic(module):
    """An attribute that the module's own syntax does not allow makes the native core print the generic form."""
    module.set_attr("generic", ir.builder(module.context).get_unit_attr())
    return str(module)


def outline(text):
    """What a reader of the generic form sees, without the spelling of names, floats and locations."""
    text = re.sub(r"^#.*\n| loc\(.*?\)+(?=,|\):|$)|  //.*| \{generic\}|%[\w.$-]+", "", text, flags=re.MULTILINE)
    return re.sub(FLOAT + r"|#loop_annotation\d*|#llvm.loop_annotation<.*?>>", "_", text).strip()


def without_small_bf16(text):
    """The native core cuts bf16 constants to six decimals, and the portable core does not."""
    return re.sub(rf"(?:{FLOAT})(?=>? : (tensor<[\dx]+)?bf16)", lambda number: _six_decimals(number[0]), text)


def _six_decimals(number):
    return number if number.startswith("0x") else f"{float(number):.6f}"


def first_differences(expected, found):
    lines = difflib.unified_diff(expected.split("\n"), found.split("\n"), "native", "portable", n=0, lineterm="")
    return "\n".join(list(lines)[:8])


def compare(make_source, portable):
    native = build(make_source)
    if isinstance(native, str) or "error" in portable:
        if isinstance(native, str) == ("error" in portable):
            return "rejected", portable["error"]
        return "different", f"only one core rejects it: {portable.get('error') or native}"
    text = portable["text"].replace("$TRITON", TRITON)
    with tempfile.NamedTemporaryFile("w", suffix=".ttir") as file:
        Path(file.name).write_text(text)
        parsed = ir.parse_mlir_module(file.name, native.context)
    parsed.context = native.context
    theirs, ours = generic(native), generic(parsed)
    if theirs != ours and without_small_bf16(theirs) == without_small_bf16(ours):
        return "bf16", ""
    for expected, found in ((theirs, ours), (outline(theirs), outline(text))):
        if expected != found:
            return "different", first_differences(expected, found)
    return "same", " ".join(sorted(set(re.findall(r'"(\w+\.[\w.]+)"\(', theirs))))


def surviving_crashes(names, work):
    """Does the work in a child, and starts another after each name at which the native core fails an assertion."""
    results = []
    while len(results) < len(names):
        reader, writer = os.pipe()
        if os.fork() == 0:
            with open(writer, "w", buffering=1) as pipe:
                for name in names[len(results) :]:
                    print(json.dumps(work(name)), file=pipe)
            os._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            results += map(json.loads, pipe)
        if os.WIFSIGNALED(status := os.wait()[1]):
            results.append(None)
        elif status:
            sys.exit(1)
    return dict(zip(names, results, strict=True))


def main(file, suite, *arguments):
    warnings.simplefilter("ignore")
    cases = getattr(suites, suite)(*arguments)
    if getattr(libtriton, "PORTABLE", False):
        Path(file).write_text(json.dumps({name: record(make_source) for name, make_source in cases.items()}))
        return
    portable = json.loads(Path(file).read_text())
    report = collections.defaultdict(dict)
    for name, result in surviving_crashes(list(cases), lambda name: compare(cases[name], portable[name])).items():
        error = portable[name].get("error")
        verdict, detail = result or (("rejected", error) if error else ("different", "the native core crashes"))
        report[verdict][name] = detail
    print(json.dumps(report))


main(*sys.argv[1:])
