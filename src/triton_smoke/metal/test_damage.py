"""Damages the generated source, to show that the suite would notice."""

import re
from typing import Any

import pytest

from triton_apple import signature
from triton_smoke.metal import launching, shader
from triton_smoke.metal.features import FEATURES

# The first unconditional barrier after a store to threadgroup memory. The rest of the source is matched and kept.
BARRIER = r"((?:tt_scratch\)|tt_base\d+)\[[^;]*\] = .*?\n\s*)threadgroup_barrier\([^;]*;(.*)"


def assert_damage_is_caught(
    name: str, pattern: str, replacement: str, memory: shader.Device, monkeypatch: pytest.MonkeyPatch
) -> None:
    write, changes = signature.source, []

    def write_damaged(*arguments: Any) -> str:
        damaged, count = re.subn(pattern, replacement, write(*arguments), flags=re.DOTALL)
        changes.append(count)
        return damaged

    monkeypatch.setattr(signature, "source", write_damaged)
    with pytest.raises(AssertionError, match=name):
        launching.check(FEATURES[name], memory)
    assert any(changes), "the source has nothing that this test could damage"


@pytest.mark.parametrize("name", ["vector_add", "row_sum", "histogram"])
def test_a_missing_mask_is_caught(name: str, memory: shader.Device, monkeypatch: pytest.MonkeyPatch) -> None:
    assert_damage_is_caught(name, r"< tt_a\w+", "< 0x7fffffff", memory, monkeypatch)


@launching.on_the_cpu_only
@pytest.mark.parametrize("name", ["softmax", "running_sum", "matmul_fp32", "large_transpose"])
def test_a_missing_barrier_is_caught(name: str, memory: shader.Device, monkeypatch: pytest.MonkeyPatch) -> None:
    assert_damage_is_caught(name, BARRIER, r"\1\2", memory, monkeypatch)


@launching.on_the_cpu_only
def test_overlap_that_goes_unnoticed_is_caught(memory: shader.Device, monkeypatch: pytest.MonkeyPatch) -> None:
    assert_damage_is_caught("reverse_in_place", "tt_overlap = true", "tt_overlap = false", memory, monkeypatch)
