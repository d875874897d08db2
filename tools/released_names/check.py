"""python -m tools.released_names.check PACKAGE: prints each released name that is gone or takes other arguments now."""

import importlib
import importlib.util
import inspect
import sys
import warnings
from pathlib import Path

LISTS = sorted(Path(__file__).parent.glob("*.txt"))


def released(package):
    lines = (line for path in LISTS for line in path.read_text(encoding="utf-8").splitlines())
    return list(dict.fromkeys(line for line in lines if line.partition(":")[0].partition(".")[0] == package))


def problem_of(line):
    """None if the name is there and takes every call that it took."""
    module, _, entry = line.partition(":")
    dotted, has_signature, parameters = entry.removesuffix(")").partition("(")
    try:
        if not entry:  # it is not run, since some modules refuse to be imported
            return None if importlib.util.find_spec(module) else "there is no such module"
        found = importlib.import_module(module)
        for name in filter(None, dotted.split(".")):
            if _is_field(found, name):
                return None
            found = getattr(found, name)
    except (ImportError, AttributeError) as error:
        return str(error)
    if has_signature and not _accepts(inspect.signature(found), list(filter(None, parameters.split(", ")))):
        return f"it takes ({', '.join(inspect.signature(found).parameters)}) now"
    return None


def _is_field(holder, name):
    """Instances have it, and the class need not."""
    return inspect.isclass(holder) and any(name in inspect.get_annotations(each) for each in holder.__mro__)


def _accepts(signature, old):
    """Tries the calls at the extremes. Each argument is its own name, so one that lands in another's place shows."""
    unnamed = old[: old.index("/")] if "/" in old else []
    old = [word for word in old if word != "/"]
    star = next((at for at, word in enumerate(old) if word.startswith("*")), len(old))
    names = [word.rstrip("=") for word in old if not word.startswith("*")]
    calls = [
        (names[:star], names[star:]),
        (names[: len(unnamed)], names[len(unnamed) :]),
        (names[: len(unnamed)], [word for word in old[len(unnamed) :] if word in names]),
    ]
    try:
        if any(word.startswith("*") and word[1:2].isalpha() for word in old):
            signature.bind_partial(*range(star + 20))
        for positional, keywords in calls:
            bound = signature.bind(*positional, **{name: name for name in keywords})
            if any(isinstance(value, str) and name != value for name, value in bound.arguments.items()):
                return False
    except TypeError:
        return False
    return True


def problems(package):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return {line: problem for line in released(package) if (problem := problem_of(line))}


if __name__ == "__main__":
    found = problems(sys.argv[1])
    print(*(f"{line}\t{problem}" for line, problem in found.items()), sep="\n", end="\n" * bool(found))
    sys.exit(bool(found))
