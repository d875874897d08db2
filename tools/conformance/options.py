"""The flags that `pixi run conform-mps` hands on to `python -m tools.conformance.run`."""

import argparse
from pathlib import Path

DEVICES = {
    "cpu": "the Metal backend, on the CPU stand-in",
    "cuda": "the Metal backend, with its MSL compiled as CUDA",
    "nvidia": "Triton's own CUDA backend, as a control",
}


def add_to(parser):
    choices = "; ".join(f"{name}: {meaning}" for name, meaning in DEVICES.items())
    parser.add_argument("--device", choices=DEVICES, default="cpu", help=f"{choices} (default: %(default)s)")
    parser.add_argument("-k", dest="keyword", metavar="EXPRESSION", help="only the cases that match, as for pytest")
    parser.add_argument("--sample", type=_positive, metavar="N", help="only N cases of each test, evenly spread")
    parser.add_argument("--jobs", type=_positive, default=1, metavar="N", help="run in N processes (default: 1)")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write each case's outcome there, as JSON")


def as_arguments(flags):
    given = {"--device": flags.device, "-k": flags.keyword, "--sample": flags.sample, "--jobs": flags.jobs}
    given["--report"] = flags.report and flags.report.absolute()
    return [word for flag, value in given.items() if value for word in (flag, str(value))]


def _positive(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
