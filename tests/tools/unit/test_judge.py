"""The parts of the Metal backend's judges that need no Triton."""

import ast
import os
import re
import signal

import numpy as np
import pytest

from tools.judge import isolation
from tools.random_kernels.generator import generate
from tools.random_kernels.shrinking import shrunk
from tools.survey.tolerance import is_vacuous
from triton_apple.interpreter.comparison import differences, tolerance_of
from triton_apple.interpreter.launches import Answer, Launch, Memory, Tensor, type_code


def half_stored(values, element="fp32"):
    """A launch that stores `values`, and leaves as many huge numbers after them."""
    after = np.concatenate([values, np.full_like(values, 1e9)]).view(np.uint8)
    stored = np.repeat(np.uint8([type_code(element), 0]), values.nbytes)
    launch = Launch((1,), {"out": Tensor(0, element, 0, (2 * len(values),), (1,))}, [after])
    return launch, Answer([after], [stored]), Memory([after])


def found(launch, answer, memory):
    return list(differences(launch, answer, memory, tolerance_of(launch)))


def test_memory_that_was_not_stored_does_not_widen_the_tolerance():
    launch, answer, memory = half_stored(np.float32([1, 2, np.nan, np.inf]))
    memory.buffers[0].view(np.float32)[1] = 2.0001
    assert found(launch, answer, memory) == []
    memory.buffers[0].view(np.float32)[1] = 2.5
    assert found(launch, answer, memory) == ["out: 1 of 4 differ; [1] is 2.5, and should be 2.0"]


@pytest.mark.parametrize(("right", "wrong"), [(1, np.nan), (np.nan, 1), (np.inf, 3e38), (np.inf, -np.inf)])
def test_no_tolerance_covers_nan_or_infinity(right, wrong):
    launch, answer, memory = half_stored(np.float32([right]))
    memory.buffers[0].view(np.float32)[0] = wrong
    assert found(launch, answer, memory)


def test_integers_must_be_equal_in_every_bit():
    launch, answer, memory = half_stored(np.int64([1 << 60]), "int64")
    memory.buffers[0].view(np.int64)[0] += 1
    assert found(launch, answer, memory)


@pytest.mark.parametrize(("byte", "message"), [(-1, "out of bounds"), (4, "should not be"), (8, "out of bounds")])
def test_a_stray_store_is_noticed(byte, message):
    launch, answer, memory = half_stored(np.float32([1]))
    memory.bytes[memory.slices[0].start + byte] ^= 1
    assert message in found(launch, answer, memory)[0]


def test_a_launch_that_stores_only_zeros_is_called_vacuous():
    assert is_vacuous(*half_stored(np.float32([0, 0]))[:2])
    assert not is_vacuous(*half_stored(np.float32([0, 1]))[:2])


def risky(job):
    if job == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    while job == "spins":
        pass
    return job.upper()


def test_a_job_that_dies_or_spins_ends_only_itself():
    results = dict(isolation.each(risky, ["a", "dies", "spins", "b"], cpu_seconds=0.2))
    assert results == {"a": "A", "dies": None, "spins": None, "b": "B"}


def test_a_seed_gives_one_kernel_whatever_came_before():
    forwards = [generate(seed) for seed in range(20)]
    assert forwards[::-1] == [generate(seed) for seed in reversed(range(20))]
    assert len({each.source for each in forwards}) == 20


def test_random_kernels_cover_the_language():
    kernels = [generate(seed) for seed in range(400)]
    text = "".join(each.source for each in kernels)
    wanted = "dot gather histogram sort argmax associative_scan reduce join split permute reshape atomic_add atomic_cas"
    assert set(wanted.split()) <= set(re.findall(r"tl\.(\w+)", text))
    assert {ast.For, ast.While, ast.If} <= {type(node) for each in kernels for node in ast.walk(ast.parse(each.source))}
    assert len({buffer.element for each in kernels for buffer in each.buffers}) == 14
    assert {each.num_warps for each in kernels} == {1, 2, 4, 8, 16, 32}
    assert max(buffer.size for each in kernels for buffer in each.buffers) >= 32768


def test_shrinking_keeps_only_what_the_failure_needs():
    kernel = next(each for each in map(generate, range(100)) if each.source.count("tl.dot") == 1)
    smaller = shrunk(kernel, lambda each: "tl.dot" in each.source)
    assert "tl.dot" in smaller.source
    assert "tl.store" in kernel.source
    assert "tl.store" not in smaller.source.partition("def kernel")[2]
