"""What portable Triton programs ask of any GPU, with no pretence of CUDA."""

import math

import pytest
import torch
import triton
import triton.language as tl
from triton.testing import do_bench_cudagraph

from tests.apple.simulated_mac.kernels import scale

DEVICE = triton.runtime.driver.active.get_active_torch_device()


def launch(**options):
    out = torch.zeros(64, device=DEVICE)
    kernel = scale[(1,)](torch.ones(64, device=DEVICE), out, 2.0, 64, 64, **options)
    assert out.sum().item() == 128
    return kernel


def test_nothing_is_pretended():
    assert not torch.cuda.is_available() and not torch.ones(1, device=DEVICE).is_cuda
    with pytest.raises((AssertionError, RuntimeError)):
        torch.ones(1, device="cuda")


@pytest.mark.parametrize("warps", [1, 32])
def test_the_arithmetic_of_occupancy_finds_room_for_a_program(warps):
    kernel, limits = launch(num_warps=warps), triton.runtime.driver.active.utils.get_device_properties(0)
    assert limits["max_num_regs"] // (kernel.n_regs * limits["warpSize"] * warps) >= 1
    assert limits["max_shared_mem"] // kernel.metadata.shared >= 1


def test_other_gpus_hints_are_ignored():
    launch(waves_per_eu=2, matrix_instr_nonkdim=16, kpack=2, num_ctas=2, maxnreg=128, num_stages=5)


def test_the_devices_module_has_streams():
    module = getattr(torch, DEVICE.type)
    module.set_stream(stream := module.Stream())
    with module.stream(stream), module.device(DEVICE):
        launch()
    assert module.get_device_properties(DEVICE).multi_processor_count > 0
    with pytest.raises(ValueError, match="one GPU"):
        module.device(1)


def test_an_event_that_was_not_timed_gives_no_time():
    start, end = (triton.runtime.driver.active.get_device_interface().Event() for _ in range(2))
    start.record()
    end.record()
    with pytest.raises(ValueError, match="enable_timing=True"):
        start.elapsed_time(end)


def test_timing_by_graph_times_batches():
    weight = torch.ones(1, device=DEVICE, requires_grad=True)
    times = do_bench_cudagraph(lambda: (2 * weight).backward(), 2, grad_to_none=[weight], quantiles=[0.2, 0.8])
    assert 0 < times[0] <= times[1] < math.inf and weight.grad.item() == 2


def test_the_profiler_warns_and_records_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(RuntimeWarning, match="records nothing"):
        import triton.profiler as proton
    global in_kernel
    import triton.profiler.language as in_kernel
    import triton.profiler.viewer as viewer

    @triton.jit
    def scoped(out):
        in_kernel.enter_scope("all")
        with in_kernel.scope("store"):
            tl.store(out, 7)
        in_kernel.exit_scope("all")

    proton.start("run", hook="triton")
    with proton.scope("launch", {"bytes": 4}):
        proton.profile(name="inner")(scoped[(1,)])(out := torch.zeros(1, device=DEVICE))
    proton.finalize()
    viewer.print_tree(*viewer.parse(["time/ms"], "run.hatchet"))
    assert out.item() == 7 and not list(tmp_path.iterdir()) and "no profile" in capsys.readouterr().out
