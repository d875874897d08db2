import argparse

from triton_forge.inputs.bump import Request, bump
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", type=str.lower, help="triton, python, llvm, triton-msl, pytorch, format, or a tool or a library"
    )
    parser.add_argument("version", help="the new version; for llvm, the commit; for python, one to add, such as 3.14t")
    parser.add_argument("--default", action="store_true", help="for triton: build this version by default")
    parser.add_argument("--triton", metavar="VERSION", help="for llvm: the Triton whose LLVM to change")
    parser.add_argument("--dry-run", action="store_true", help="say what would change, and write nothing")
    parser.add_argument(
        "--wheels-only", action="store_true", help="skip the source archives, and mark them as unpinned"
    )


def run(args: argparse.Namespace) -> int:
    version = args.version.strip().removeprefix("v")
    if (args.default and args.name != "triton") or (args.triton and args.name != "llvm"):
        raise ForgeError("--default goes with `bump triton`, and --triton with `bump llvm`", "leave the flag out")
    report = bump(args.project, Request(args.name, version, args.wheels_only, args.dry_run, args.default, args.triton))
    if (variants := args.project.root / "recipe/variants.yaml").exists() and not args.dry_run:
        files.write_text(variants, plan.project_variants(Project.find(args.project.root)))
    broken = sum(line.startswith("BREAKS") for line in report)
    outcome = "would move" if args.dry_run else "moved"
    print(*report, f"{args.name} {outcome} to {version}; {broken or 'nothing'} to fix", sep="\n")
    return 1 if broken else 0
