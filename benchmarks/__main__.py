"""python -m benchmarks: measures, prints the table, and writes it into the docs."""

import argparse
import os
import platform
import sys
from pathlib import Path

from benchmarks import first_step, launches, on_gpu, report
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError

PAGE_LIMIT = 1 << 20


def site(text: str) -> tuple[str, Path]:
    name, directory = text.split("=", 1)
    return name, Path(directory)


def rounds(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measure our Triton against others.")
    parser.add_argument("--rounds", type=rounds, default=11, help="how many runs each median is of (default: 11)")
    parser.add_argument(
        "--docs",
        type=Path,
        default=launches.ROOT / "docs",
        metavar="DIR",
        help="the directory of benchmarks.md, which takes the figures (default: docs)",
    )
    parser.add_argument(
        "--release-dist",
        type=Path,
        metavar="DIR",
        help="the dist directory of a `triton-forge build --release`, for the download size",
    )
    parser.add_argument("--lines", action="store_true", help="each line of Triton against its official wheel")
    parser.add_argument(
        "--gpu",
        type=site,
        nargs="+",
        metavar="NAME=DIR",
        help="compare the Tritons in these directories on a real GPU, under this Python and its PyTorch; ours first",
    )
    parser.add_argument(
        "--first-step",
        type=Path,
        metavar="DIR",
        help="with --gpu: measure the first step of real layers instead. DIR holds their libraries",
    )
    parser.add_argument("--get-libraries", type=Path, metavar="DIR", help="unpack those libraries, by pin, and stop")
    parser.add_argument("--pack", type=Path, metavar="FILE", help="pack both Tritons and those libraries, and stop")
    parser.add_argument("--kit", type=Path, metavar="FILE", help="measure the first step with what --pack wrote")
    layers = list(first_step.TITLES)
    parser.add_argument("--layers", nargs="+", choices=layers, default=layers, help="of the first step (default: all)")
    parser.add_argument("--stub", action="store_true", help="measure the first step on the stub driver, with no GPU")
    options = parser.parse_args()
    if options.stub and not (options.kit or options.first_step):
        parser.error("--stub needs --kit or --first-step")
    if options.first_step and not options.gpu:
        parser.error("--first-step needs --gpu")
    return options


def run(options: argparse.Namespace) -> None:
    if sys.platform == "darwin":  # which has no official wheel to compare with
        from benchmarks import on_mac

        on_mac.run()
        return
    if options.get_libraries or options.pack:
        from benchmarks import first_step_kit  # needs the build tools, which a GPU host may lack

        if options.get_libraries:
            first_step_kit.unpack_libraries(options.get_libraries)
        if options.pack:
            first_step_kit.pack(options.pack)
        return
    is_first_step = options.first_step or options.kit
    path = options.docs / "benchmarks.md"
    section = "first-step" if is_first_step else "gpu" if options.gpu else "lines" if options.lines else "stub"
    report.with_section(files.read_text(path, PAGE_LIMIT), section, "")  # fails now rather than after measuring
    runs = f"Launch overhead is the least of {options.rounds} runs, and the other launch figures are medians."
    if is_first_step:
        runs = f"The small tunes are medians of {first_step.SMALL_ROUNDS} runs, and every other figure is from one."
    if options.kit:
        rows, note = on_gpu.measure_kit(options.kit, options.layers, options.stub)
    elif options.first_step:
        rows, note = on_gpu.measure_first_step(dict(options.gpu), options.first_step, options.layers, options.stub)
    elif options.gpu:
        rows, note = on_gpu.measure(dict(options.gpu), options.rounds)
    else:
        from benchmarks import on_stub  # needs the build tools, which a GPU host may lack

        rows, note = (on_stub.measure_lines if options.lines else on_stub.measure)(options.rounds, options.release_dist)
        if not options.lines:
            files.write_text(options.docs / "performance.svg", report.chart(rows))
    host = f"Linux {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    text = f"{report.table(rows)}\n\n{note} {host}. {runs}"
    print(text)
    if not options.stub:  # its times are made up, so they stay out of the manual
        files.write_text(path, report.with_section(files.read_text(path, PAGE_LIMIT), section, text))


if __name__ == "__main__":
    try:
        run(parse())
    except (ForgeError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
