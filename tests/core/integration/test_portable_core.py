"""The portable core against the native one, on each line that it serves."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from tools.oracle import snippets
from triton_core.ir.operations import ROWS
from triton_forge.inputs.store import Store
from triton_forge.steps import archives, portable
from triton_forge.steps.finish import steps
from triton_forge.steps.targets import host_target

pytestmark = pytest.mark.skipif(not host_target().is_linux, reason="upstream publishes the native core for Linux only")

ROOT = Path(__file__).parents[3]
NEW_IN_3_9 = ("atomic_load", "atomic_store", "atomic_poll", "approx_divf", "grid_dependency_")


@dataclass(frozen=True)
class Cores:
    line: str
    wheel: Path
    native: Path
    portable: Path

    def run(self, tree, *arguments, python=sys.executable, **variables):
        env = {"PYTHONPATH": f"{tree}:{ROOT}", "TRITON_BACKENDS_IN_TREE": "1", "HOME": str(tree.parent), **variables}
        done = subprocess.run([python, *arguments], env=env, cwd=tree.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done

    def compare(self, *suite):
        """The kernels by verdict. None may be different."""
        command = ("-m", "tools.oracle", self.native.with_name("built.json"), *suite)
        self.run(self.portable, *command)
        report = json.loads(self.run(self.native, *command).stdout)
        assert report.get("different") is None
        return report

    def observe(self, *topics, **options):
        command = ("-m", "tools.oracle.observations", *topics)
        return [json.loads(self.run(tree, *command, **options).stdout) for tree in (self.native, self.portable)]


@pytest.fixture(scope="module", params=portable.LINES)
def cores(request, forge, tmp_path_factory):
    python = sysconfig.get_python_version()
    pins = forge.pins.for_line(request.param)
    if python not in pins.forge.pythons:
        pytest.skip(f"Triton {request.param} has no wheel for Python {python}")
    wheel = Store(forge.store).get(pins.triton_wheel(host_target(), python))
    root = tmp_path_factory.mktemp("cores")
    portable.lay_out(wheel, forge.root / "src/triton_core", root / "portable")
    front_end = re.compile(r"triton/(_C/libtriton\.so|(?!backends/\w+/).*\.py)")
    archives.unpack(wheel, root / "native", front_end.fullmatch)
    yield Cores(request.param, wheel, root / "native", root / "portable")
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def features(cores):
    return cores.compare("features")


def test_every_feature_gives_the_same_ttir(cores, features):
    only_on_the_other_line = "atomic_load|atomic_poll|approx=" if cores.line == "3.8" else "make_block_ptr"
    assert set(features["same"]) == {text for text in snippets.FEATURES if not re.search(only_on_the_other_line, text)}


def test_the_features_reach_every_operation_of_the_builder(cores, features):
    reached = {name for names in features["same"].values() for name in names.split()}
    unreached = {row.name for row in ROWS.values()} - reached
    assert {name for name in unreached if cores.line != "3.8" or not name[3:].startswith(NEW_IN_3_9)} == set()


def test_mistakes_are_rejected_alike_and_with_their_line(cores):
    rejected = cores.compare("mistakes")["rejected"]
    by_the_verifier = {text: error for text, error in rejected.items() if error.startswith("VerificationError")}
    assert len(by_the_verifier) >= 20
    first_line = snippets.PROLOGUE.count("\n") + 1
    for text, error in by_the_verifier.items():
        line, quoted = re.search(r"snippet\.py:(\d+):\d+: .*\n    (.*)", error).groups()
        assert quoted == text.splitlines()[int(line) - first_line].strip()
    assert re.search(r"callees\.py:\d+:5: error: .*must be one boolean", rejected["spin(n)"])


def test_operators_agree_over_a_sample_of_types(cores):
    sample = cores.compare("sweep", "19")
    assert min(len(sample["same"]), len(sample["rejected"])) > 100


def test_random_kernels_give_the_same_ttir(cores):
    assert len(cores.compare("random", "12")["same"]) == 12


@pytest.mark.slow
def test_operators_agree_over_many_types_and_kernels(cores):
    assert len(cores.compare("sweep", "3")["same"]) > 800
    assert len(cores.compare("random", "100")["same"]) == 100


def test_a_small_bf16_constant_keeps_its_value(cores):
    script = """
from tools.oracle import front_end, suites
print(front_end.build(lambda: suites.from_snippet("tl.full([4], 1e-7, tl.bfloat16)")))"""
    number = re.search(r"dense<(\S+)> : tensor<4xbf16>", cores.run(cores.portable, "-c", script).stdout)[1]
    assert float(number) == pytest.approx(1e-7, rel=2**-8)


def test_arguments_variables_and_the_interpreters_memory_behave_alike(cores):
    native, ours = cores.observe("specialization", "descriptors", "variables", "interpreter")
    assert ours == native
    assert len(ours["specialization"]) > 900


@pytest.mark.slow
def test_pytorch_analyses_and_interprets_a_kernel_alike(cores, mps_python):
    native, ours = cores.observe("pytorch_analysis", python=mps_python)
    assert ours == native
    assert "tt.atomic_rmw" in ours["pytorch_analysis"]["functions"]
    native, ours = cores.observe("interpreted_kernel", python=mps_python, TRITON_INTERPRET="1")
    assert ours == native


def test_the_cores_digest_is_in_the_cache_key(cores, forge, tmp_path):
    edited = shutil.copytree(forge.root / "src/triton_core", tmp_path / "core")
    with (edited / "ir/rules.py").open("a") as file:
        file.write("\n")
    portable.lay_out(cores.wheel, edited, tmp_path / "tree")
    script = "from triton.runtime.cache import triton_key; print(triton_key())"
    assert cores.run(cores.portable, "-c", script).stdout != cores.run(tmp_path / "tree", "-c", script).stdout


NEEDS_NATIVE = """
import triton
from triton._C import libtriton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.compiler.compiler import IRSource

from tools.oracle import callees, front_end

backend = front_end.Backend()
for attempt in (
    lambda: __import__("triton.profiler"),
    lambda: __import__("triton.experimental.gsan._testing"),
    lambda: triton.compile(ASTSource(callees.spin, {"n": "i1"}), GPUTarget("cuda", 90, 32)),
    lambda: triton.compile(ASTSource(callees.spin, {"n": "i1"}), GPUTarget("hip", "gfx942", 64)),
    lambda: IRSource(triton.__file__, libtriton.ir.context(), backend),
    lambda: libtriton.passes.common.add_inliner(None),
    lambda: libtriton.ir.pass_manager(None),
    lambda: triton.tools.LinearLayout.identity_1d(4, "a", "b"),
    lambda: libtriton.gluon_ir.GluonOpBuilder(None),
):
    try:
        attempt()
    except libtriton.NeedsNativeCore as error:
        print(error)
"""


def test_what_needs_the_native_core_says_so(cores, forge, tmp_path):
    portable.lay_out(cores.wheel, forge.root / "src/triton_core", tmp_path / "tree")
    steps.add_our_code(tmp_path / "tree", forge.root, cores.line)
    messages = cores.run(tmp_path / "tree", "-c", NEEDS_NATIVE, PATH="/usr/bin:/bin").stdout.splitlines()
    named = ("Proton", "GSan", "cuda", "hip", "IR file", "triton-msl", "triton-msl", "LinearLayout", "Gluon")
    for name, message in zip(named, messages, strict=True):
        assert name in message and "--origin source" in message
