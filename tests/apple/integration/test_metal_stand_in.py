"""The CPU stand-in, on source written by hand: what it computes, and which mistakes it shows."""

import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from triton_apple import stand_in
from triton_apple.errors import KernelFault, MPSError
from triton_apple.stand_in import build
from triton_forge.check import smoke
from triton_forge.steps.targets import TARGETS, host_target

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="triton-mps brings a C++ compiler on Linux only")

BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"
TICKETS = "out[t] = atomic_fetch_add_explicit((device atomic_int*)out + 64, 1, memory_order_relaxed);"
# Lane 0 of each SIMD group sums 0..31 or 32..63, and every thread then reads the other group's sum.
EXCHANGE = f"""threadgroup float sums[2];
float kept = t * 0.5f, sum = simd_sum(float(t));
if (t % 32 == 0) sums[t / 32] = sum;
{BARRIER}
out[t] = sums[1 - t / 32] + half(kept) * 2 + simd_shuffle_xor(t, 1);"""
EXCHANGED = [(1520 if t < 32 else 496) + t + (t ^ 1) for t in range(64)]


@pytest.fixture(autouse=True)
def compiler(mps_python, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(sys, "executable", str(mps_python))
    monkeypatch.setenv("TRITON_MPS_CPU_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "stand-in"))


def source_of(body):
    inputs = "device int* out [[buffer(0)]], uint t [[thread_index_in_threadgroup]]"
    return f"#include <metal_stdlib>\nusing namespace metal;\nkernel void k({inputs}) {{\n{body}\n}}\n"


def launch(body, threads=64, strict=True):
    out = np.zeros(1024, np.int32)
    stand_in.compile_shader(source_of(body), strict).k(out, threads=threads, group_size=threads)
    return out[:threads].tolist()


def test_threads_exchange_values_in_every_order(monkeypatch):
    for order in ("alternate", "forward", "reverse", "shuffle", "Shuffle:7"):
        monkeypatch.setenv("TRITON_MPS_THREAD_ORDER", order)
        assert launch(EXCHANGE) == EXCHANGED
        assert launch(EXCHANGE.replace(BARRIER, "")) != EXCHANGED


def test_the_order_of_threads_is_the_one_asked_for(monkeypatch):
    def tickets(order):
        monkeypatch.setenv("TRITON_MPS_THREAD_ORDER", order)
        return launch(TICKETS)

    assert tickets("forward") == tickets("reverse")[::-1] == sorted(tickets("shuffle:1")) == list(range(64))
    assert tickets("shuffle:1") == tickets("shuffle:1") != tickets("shuffle:2")
    with pytest.raises(MPSError, match="shuffle:SEED"):
        tickets("random")


def test_threadgroup_memory_starts_as_garbage_each_time():
    body = "threadgroup float cell[1];\nout[t] = isnan(cell[0]);\ncell[0] = 1;"
    assert launch(body, 1) == launch(body, 1) == [1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"if (t != 40) {BARRIER}", "thread 40 never reaches the barrier on line 4"),
        (f"if (t < 32) {BARRIER}\nelse {BARRIER}", "thread 32 never reaches the barrier on line 4"),
        ("if (t != 3) out[t] = simd_sum(1);", "thread 3 never reaches the SIMD operation on line 4"),
        ("out[t] = simd_shuffle(t, 32);", "shuffles from lane 32"),
        ("int4 v = *(device int4*)(out + 1);", "not aligned"),
        ("out[1L << 45] = 1;", "bad address"),
        ("volatile char large[1 << 25]; large[t] = 1;", "KiB of stack"),
    ],
)
def test_what_metal_leaves_undefined_is_an_error_that_the_process_survives(body, message):
    with pytest.raises(KernelFault, match=message):
        launch(body)
    assert launch(EXCHANGE) == EXCHANGED


def test_ctrl_c_stops_a_kernel_that_never_ends():
    kernel = stand_in.compile_shader(source_of("for (;;) out[0] = 1;")).k
    out = np.zeros(1, np.int32)

    def interrupt_once_it_runs():
        while not out[0]:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Thread(target=interrupt_once_it_runs, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            kernel(out, threads=1, group_size=1)
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_without_strict_the_lanes_that_are_present_go_on():
    assert launch(f"if (t >= 5) return;\n{BARRIER} out[t] = simd_sum(1);", 8, strict=False) == [5] * 5 + [0] * 3


def test_dividing_by_zero_does_not_trap():
    body = "int zero = out[t]; long a = 7L / zero + 7 % zero + uchar(t) / uchar(zero) + t / out[t + 99]; out[t] = 5;"
    assert launch(body) == [5] * 64


def test_each_of_1024_threads_has_room_for_large_arrays():
    body = f"int own[100000]; own[0] = t; own[99999] = 1; {BARRIER} out[t] = own[0] + own[99999];"
    assert launch(body, 1024) == list(range(1, 1025))


def test_a_weak_exchange_sometimes_fails_for_no_reason():
    swap = "atomic_compare_exchange_weak_explicit((device atomic_int*)out + t, &zero, 1, relaxed, relaxed);"
    assert set(launch(f"int zero = 0; auto relaxed = memory_order_relaxed; {swap}")) == {0, 1}


def test_bfloat_rounds_to_even_and_keeps_nan():
    body = "uint x[] = {0x3F808000, 0x3F818000, 0x7F800001}; out[t] = as_type<ushort>((bfloat)as_type<float>(x[t]));"
    assert launch(body, 3) == [0x3F80, 0x3F82, 0x7FC0]


def test_a_product_is_not_fused_into_a_sum(monkeypatch):
    monkeypatch.setenv("TRITON_MPS_CPU_FLAGS", "-O2 -march=native" if host_target().machine == "x86_64" else "-O2")
    assert launch("float x = 4097 + out[0]; out[0] = x * x - 16785408.0f;", 1) == [0]


def test_matrices_multiply_and_lie_in_lanes_as_on_apples_gpus():
    body = f"""threadgroup half a[64];
threadgroup float c[64];
a[t] = t; a[t + 32] = t + 32; {BARRIER}
simdgroup_half8x8 left, right; simdgroup_float8x8 sum(1.0f);
simdgroup_load(left, a, 8); simdgroup_load(right, a, 8, ulong2(0, 0), true);
simdgroup_multiply_accumulate(sum, left, right, sum);
simdgroup_store(sum, c, 8); {BARRIER}
out[t] = c[t] * 100 + left.thread_elements()[1];"""
    a = np.arange(64).reshape(8, 8)
    product = (a @ a.T + np.eye(8, dtype=int)).ravel()
    held = [a[4 * (t >> 4) + (t >> 1) % 4, 4 * (t >> 3 & 1) + 2 * (t & 1) + 1] for t in range(32)]
    assert launch(body, 32) == (product[:32] * 100 + held).tolist()


@pytest.mark.parametrize("body", ["out[t] = as_type<int>(half(1));", "out[t] = erf(1.0f);"])
def test_what_metal_lacks_does_not_compile(body):
    with pytest.raises(SyntaxError, match=r"shader\.metal:4"):
        launch(body)


def test_a_library_is_compiled_once_and_again_if_it_is_damaged(tmp_path, monkeypatch):
    build.scheduler()
    monkeypatch.setenv("TRITON_MPS_CPU_CACHE_DIR", str(tmp_path / "a cache"))
    launch("out[t] = 1;")
    (library,) = (tmp_path / "a cache").iterdir()
    built = library.stat().st_mtime_ns
    assert launch("out[t] = 1;", 2) == [1, 1] and library.stat().st_mtime_ns == built
    library.unlink()
    library.touch()
    assert launch("out[t] = 1;", 2) == [1, 1] and library.stat().st_size


@pytest.fixture
def clang_on_exchange(tool_env, tmp_path):
    """A command that compiles C++ in a directory with the files of the kernel EXCHANGE."""
    source = source_of(EXCHANGE)
    (tmp_path / "shader.metal").write_text(source)
    (tmp_path / "main.cpp").write_text(stand_in.wrapper(source))
    clang = next(tool_env("test-clang").glob("bin/clang-[0-9]*"))
    flags = [flag for flag in (*build.FLAGS, *build.SEMANTICS) if flag != "-shared"]
    return [clang, "--no-default-config", "-x", "c++", *flags, f"-I{build.HERE}", f"-I{build.HERE}/include", "-c"]


def test_the_kernels_side_and_the_switch_assemble_for_macos(clang_on_exchange, tmp_path):
    (tmp_path / "switch.cpp").write_text('#include "fibers.h"\nvoid f(void **from) { switch_fiber(from, *from); }')
    subprocess.run(
        [*clang_on_exchange, "--target=arm64-apple-macos14", "main.cpp", "switch.cpp"], cwd=tmp_path, check=True
    )
    assert b"section$start$__DATA$stand_in_shared" in (tmp_path / "main.o").read_bytes()


def test_fibers_switch_and_subnormals_flush_on_arm(clang_on_exchange, forge, tool_env, tmp_path):
    arm = TARGETS["linux-aarch64"]
    (tmp_path / "run.cpp").write_text("""#include "scheduler.cpp"
extern Kernel stand_in_kernel_k;
int main() {
  int out[64];
  void *buffers[] = {out};
  const Extent whole = {(unsigned long)out, (unsigned long)(out + 64)};
  fputs(stand_in_launch(&stand_in_kernel_k, buffers, &whole, 1, 2, 1, 1, 64, true, Order::shuffle, 1), stdout);
  for (int value : out) printf("%d ", value);
  volatile float small = 1e-30f, product;
  {
    const subnormals::Flushing flushing;
    product = small * 1e-10f;
  }
  printf("%.0e %.0e", product, small * 1e-10f);
}""")
    cc = tool_env(f"cc-{arm.name}")
    target = [f"--target={arm.triple}", f"--sysroot={cc / arm.triple / 'sysroot'}", "-O2"]
    subprocess.run([*clang_on_exchange, *target, "main.cpp", "run.cpp"], cwd=tmp_path, check=True)
    subprocess.run([cc / f"bin/{arm.triple}-gcc", "main.o", "run.o", "-pthread", "-o", "run"], cwd=tmp_path, check=True)
    machine = smoke.machine(forge, arm, host_target())
    output = subprocess.check_output(machine.command(tmp_path / "run"), env=machine.environment, text=True)
    assert output.split() == [*map(str, EXCHANGED), "0e+00", "1e-40"]
