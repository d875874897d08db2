"""Copies upstream's language tests out of a source tree, with the few edits that let them run on another backend."""

import re

UNIT_TESTS = "python/test/unit"
# The files that test what a kernel computes. The others of `language/` test NVIDIA's and AMD's own compilers.
NAMES = ("core", "standard", "random", "block_pointer", "conversions", "tuple", "annotations", "libdevice")
FILES = (*(f"test_{name}.py" for name in NAMES), "test_tensor_descriptor.py")
# Older trees keep the descriptors' tests in `cuda/`.
FOLDERS = ("language", "cuda")
NO_TESTS = f"{{}} has no {UNIT_TESTS}/language/test_core.py: give a checkout or a source archive of Triton"

# Each is a pattern and its replacement. None changes a kernel, an input or a tolerance.
EDITS = (
    # Tensor descriptors need no special hardware here.
    (r"^@requires_tma$", ""),
    # One test needs SciPy, which should not keep the rest of its file from running.
    (r"^import scipy\.stats$", ""),
    (r"\bscipy\.stats\.", 'pytest.importorskip("scipy.stats").'),
)
CPU_EDITS = (
    (r"with torch\.cuda\.device\(.*\):", "if True:"),
    (r"""\b(device ?= ?)["']cuda["']""", r'\1"cpu"'),
)


class NoTests(Exception):
    """The tree does not hold Triton's tests."""


def find(root):
    """The folder of unit tests, in a source tree or in a folder that an archive of one was unpacked into."""
    for tree in (root, *sorted(root.iterdir())):
        if (tree / UNIT_TESTS / "language/test_core.py").is_file():
            return tree / UNIT_TESTS
    raise NoTests(NO_TESTS.format(root))


def copy(root, destination, on_the_cpu):
    """Puts the files side by side, since a folder named `cuda` would hide that package from CuPy."""
    unit = find(root)
    candidates = [unit / "conftest.py", unit.parent / "conftest.py"]
    conftest = next((path for path in candidates if path.is_file()), None)
    tests = [path for name in FILES for folder in FOLDERS if (path := unit / folder / name).is_file()]
    for path in filter(None, (conftest, *tests)):
        text = path.read_text(encoding="utf-8")
        for pattern, replacement in (*EDITS, *(CPU_EDITS if on_the_cpu else ())):
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        (destination / path.name).write_text(text, encoding="utf-8")
