"""The loops of matmul and attention have the shape that others measured to be quickest on an M4."""

import pytest

from benchmarks.msl_counts import counting, loops, shapes

narrow = pytest.mark.parametrize(("dtype", "kind"), [("float16", "half"), ("bfloat16", "bfloat")])


def summary(step):
    return {
        "threads": step.threads,
        "bytes": step.threadgroup_bytes,
        "grids": [dot.grid for dot in step.dots],
        "pitches": [dot.pitches for dot in step.dots],
        "offsets": step.carried_offsets,
    }


def work(loads, barriers, fragments, products, **more):
    return {
        **{f"load of 4 from {tensor}": 4 for tensor in loads},
        counting.STORES: 32,
        "threadgroup_barrier": barriers,
        "simdgroup_load": fragments,
        "simdgroup_multiply_accumulate": products,
        **{name.replace("_", " "): count for name, count in more.items()},
    }


@narrow
@pytest.mark.parametrize("short_by", [0, 4], ids=["multiples of 16", "multiples of 4"])
def test_matmul(dtype, kind, short_by):
    step = loops.matmul(dtype, short_by=short_by)
    assert step.counts == work("ab", barriers=2, fragments=40, products=64)
    pitches = [{"left": 40, "right": 72}]
    assert summary(step) == {"threads": 128, "bytes": 9728, "grids": [(2, 8)], "pitches": pitches, "offsets": 2}
    assert [(dot.factors, dot.live_registers) for dot in step.dots] == [(kind, 40)]


def test_matmul_of_odd_sizes_loads_single_elements():
    step = loops.matmul("float16", short_by=1)
    assert (step.total("load of 1"), step.total("load of 4")) == (32, 0)


@narrow
def test_attention_with_a_head_of_64(dtype, kind):
    step = loops.attention(dtype, 64)
    assert step.counts == work("kv", barriers=4, fragments=64, products=128, shuffle_by_1=4, shuffle_by_8=4)
    pitches = [{"right": 40}, {"right": 72}]
    assert summary(step) == {"threads": 128, "bytes": 5120, "grids": [(2, 4), (2, 8)], "pitches": pitches, "offsets": 0}
    assert {dot.factors for dot in step.dots} == {kind}


@narrow
def test_attention_with_a_head_of_128(dtype, kind):
    step = loops.attention(dtype, 128)
    assert step.counts == work("kv", barriers=4, fragments=128, products=128, shuffle_by_1=2, shuffle_by_8=2)
    pitches, grids = [{"right": 40}, {"right": 136}], [(1, 4), (1, 16)]
    assert summary(step) == {"threads": 256, "bytes": 10240, "grids": grids, "pitches": pitches, "offsets": 0}
    assert {dot.factors for dot in step.dots} == {kind}
    assert loops.attention(dtype, 128, keys=64).counts["threadgroup_barrier"] == 4


def test_sixteen_float_fragments_are_loaded_and_used_one_by_one():
    assert [(dot.grid, dot.live_registers) for dot in loops.attention("float32", 128).dots][1] == ((1, 16), 34)


def test_int8_is_multiplied_on_fragments_of_half():
    assert [dot.factors for dot in loops.matmul("int8").dots] == ["half"]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_of_the_tutorials_tiles_only_one_that_overfills_1024_threads_breaks_a_rule(dtype):
    breaking = [tile for tile in loops.TUTORIAL_TILES if any(loops.dots_of_matmul(dtype, tile)[0].broken_rules())]
    assert breaking == [(256, 256, 64, 8)]


@pytest.mark.parametrize(
    ("dtype", "tile", "right", "wrong", "rule"),
    [
        ("float16", (128, 32, 32, 4), "simdgroup_half8x8", "simdgroup_float8x8", "a grid of 4 by 4 with float factors"),
        ("float16", (64, 64, 32, 4), ", 72);", ", 64);", "a pitch of 64"),
        ("float16", (64, 64, 32, 4), "elements()[1]", "elements()[tt_k]", "not a literal"),
        ("float32", (64, 64, 32, 4), "] = tt_v", "] = tt_from_bf16(tt_v", "bf16 factors widened"),
    ],
)
def test_each_rule_can_be_broken(dtype, tile, right, wrong, rule):
    (dot,) = shapes.dots(loops.source_of_matmul(dtype, tile).replace(right, wrong))
    assert [rule in each for each in dot.broken_rules()] == [True]
