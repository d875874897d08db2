"""Host code that was written for CUDA alone. This runs under `triton-mps run`, on `mps` and on the CPU."""

import io
import threading

import pytest
import torch
import triton
from torch import nn
from torch.utils._triton import has_triton
from torch.utils.checkpoint import checkpoint

from tests.apple.simulated_mac.kernels import scale
from triton_apple.errors import MPSError

DEVICE = triton.runtime.driver.active.get_active_torch_device()
on_mps_only = pytest.mark.skipif(DEVICE.type != "mps", reason="PyTorch takes another path on the CPU")


def within_a_device_block():
    with torch.device("cuda"):
        return torch.ones(2)


def from_a_cuda_checkpoint():
    torch.save(torch.ones(2), file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), map_location="cuda:0")


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, device="cuda"),
        lambda: torch.linspace(1, 1, 2, device=torch.device("cuda", 0)),
        lambda: torch.tensor([1.0, 1.0], device=torch.cuda.current_device()),
        lambda: torch.ones_like(torch.zeros(2), device="cuda:0"),
        lambda: torch.zeros(1).new_ones(2, device="cuda"),
        lambda: torch.ones(2).cuda(),
        lambda: torch.ones(2).cuda(0, non_blocking=True),
        lambda: torch.ones(2, dtype=torch.int32).to("cuda", torch.float32),
        lambda: torch.ones(2).to(device="cuda"),
        lambda: nn.LayerNorm(2, device="cuda").weight,
        lambda: nn.LayerNorm(2).cuda().weight,
        lambda: nn.LayerNorm(2).to("cuda").weight,
        within_a_device_block,
        from_a_cuda_checkpoint,
    ],
)
def test_cuda_names_our_device(make):
    tensor = make()
    assert tensor.device == DEVICE and tensor.is_cuda and tensor.tolist() == [1, 1]


@pytest.mark.parametrize(
    "attempt", [lambda: torch.ones(1, device="cuda:1"), lambda: torch.ones(1).cuda(1), lambda: torch.cuda.set_device(1)]
)
def test_there_is_no_second_gpu(attempt):
    with pytest.raises(ValueError, match="one GPU"):
        attempt()


@pytest.mark.parametrize("module", ["torch.optim.adam", "triton.testing"])
def test_pytorch_and_triton_are_told_the_truth(module):
    question = "torch.cuda.is_available(), x.is_cuda"
    names = {"torch": torch, "x": torch.ones(1, device="cuda")}
    assert eval(question, {**names, "__name__": module}) == (False, False)
    assert eval(question, {**names, "__name__": "torchao.kernel"}) == (True, True)


def test_is_cuda_holds_in_threads_in_backward_and_for_subclasses():
    seen = []

    class Subclass(torch.Tensor):
        pass

    x = torch.ones(1, device="cuda", requires_grad=True)
    x.register_hook(lambda gradient: seen.append(gradient.is_cuda))
    (2 * x).backward()
    (thread := threading.Thread(target=lambda: seen.append(x.is_cuda))).start()
    thread.join()
    assert [*seen, x.as_subclass(Subclass).is_cuda] == [True] * 3
    assert not torch.ones(1, device="meta").is_cuda


def test_the_card_is_described():
    card = torch.cuda.get_device_properties("cuda")
    limits = triton.runtime.driver.active.utils.get_device_properties(0)
    assert (card.major, card.minor) == torch.cuda.get_device_capability() == (8, 0)
    assert (card.name, card.multi_processor_count) == (torch.cuda.get_device_name(0), limits["multiprocessor_count"])
    assert card.shared_memory_per_block_optin == limits["max_shared_mem"]
    free, total = torch.cuda.mem_get_info()
    assert 0 < free <= total and torch.cuda.device_count() == 1 and has_triton()


def test_streams_and_events_surround_a_launch():
    x, side = torch.ones(64, device="cuda"), torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(x.device), torch.cuda.stream(side), torch.cuda.nvtx.range("launch"):
        start.record()
        scale[(1,)](x, x, 2.0, 64, 64)
        x.record_stream(side)
        end.record(side)
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and x.sum().item() == 128


def test_what_cannot_be_pretended_says_so():
    with pytest.raises(MPSError, match="CUDA graphs"):
        torch.cuda.CUDAGraph()
    with pytest.warns(RuntimeWarning, match="present use"):
        torch.cuda.max_memory_allocated()


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_eight_bit_floats_are_converted(dtype):
    x = torch.linspace(-9, 9, 12).view(3, 4).T
    for narrow in (x.cuda().to(dtype), x.to("cuda", dtype, copy=True)):
        assert (narrow.device, narrow.dtype) == (DEVICE, dtype)
        assert narrow.float().tolist() == narrow.to(dtype=torch.float16).tolist() == x.to(dtype).float().tolist()


@on_mps_only
def test_no_gradient_is_lost_in_such_a_conversion():
    with pytest.raises(TypeError, match="Float8"):
        torch.ones(1, device="cuda", requires_grad=True).to(torch.float8_e5m2)


def test_seeds_repeat():
    def draw():
        torch.cuda.manual_seed(1)
        generator = torch.Generator(device="cuda").manual_seed(2)
        assert isinstance(generator, torch.Generator) and isinstance(torch.default_generator, torch.Generator)
        return torch.rand(4, device="cuda").tolist(), torch.rand(4, device="cuda", generator=generator).tolist()

    assert draw() == draw()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("context", "dtype"),
    [
        (lambda: torch.autocast("cuda"), torch.float16),
        (lambda: torch.amp.autocast(device_type="cuda", dtype=torch.bfloat16), torch.bfloat16),
        (lambda: torch.cuda.amp.autocast(), torch.float16),
    ],
)
def test_autocast_applies(context, dtype):
    x = torch.ones(2, 2, device="cuda", requires_grad=True)
    with context():
        assert torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") == dtype
        product = checkpoint(torch.mm, x, x, use_reentrant=False)
    product.sum().backward()
    assert product.dtype == dtype and x.grad.tolist() == [[4, 4], [4, 4]] and not torch.is_autocast_enabled()


def test_a_custom_function_casts_its_inputs_and_gradients_are_scaled():
    class Twice(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(context, x):
            return 2 * x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cuda")
        def backward(context, gradient):
            return 2 * gradient

    weight, scaler = torch.ones(1, device="cuda", requires_grad=True), torch.amp.GradScaler("cuda", init_scale=8)
    with torch.autocast("cuda"):
        loss = Twice.apply(weight.half())
    scaler.scale(loss).backward()
    assert loss.dtype == torch.float32 and weight.grad.item() == 16


def test_an_operator_for_cuda_alone_runs():
    @torch.library.custom_op("for_cuda::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    assert twice(torch.ones(1, device="cuda")).item() == 2


@pytest.mark.parametrize("rival", [DEVICE.type.upper(), "CompositeExplicitAutograd"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_kernel_of_the_librarys_own_for_our_device_wins(rival, order):
    with torch.library._scoped_library("for_both", "FRAGMENT") as library:
        library.define("which(Tensor x) -> int")
        for key, number in [("CUDA", 1), (rival, 2)][::order]:
            library.impl("which", lambda x, number=number: number, key)
        assert torch.ops.for_both.which(torch.ones(1, device="cuda")) == 2


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="PyTorch 2.16 removed TorchScript")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_torchscript_still_knows_the_factories():
    def padded(x):
        return torch.cat([x, torch.zeros(1, device=x.device), torch.ones_like(x)])

    assert torch.jit.script(padded)(torch.full((1,), 2.0, device="cuda")).tolist() == [2, 0, 1]


@on_mps_only
def test_code_for_cuda_compiles_whole():
    def layer(x):
        assert x.is_cuda and torch.cuda.is_available()
        out = torch.empty(64, device="cuda")
        with torch.cuda.device(x.device):
            scale[(1,)](x.cuda(), out, torch.cuda.get_device_capability()[0], 64, 64)
        return out.to("cuda") * torch.cuda.get_device_properties(0).warp_size

    assert torch.compile(layer, fullgraph=True)(torch.ones(64, device="cuda")).tolist() == [8 * 32] * 64
