"""Launches a Gluon kernel that takes a host descriptor, and prints its cubin's hash."""

import hashlib

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

store = getattr(tma, "async_store", tma.async_copy_shared_to_global)  # its name from 3.8


class Pointer:
    dtype = "float32"

    def data_ptr(self):
        return 4096


@gluon.jit
def store_block(descriptor, ROWS: gl.constexpr):
    gl.static_assert(ROWS == 32)
    block = gl.allocate_shared_memory(gl.float32, descriptor.block_shape, descriptor.layout)
    store(descriptor, [0, 0], block)
    tma.store_wait(0)


layout = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=32, rank=2)
descriptor = TensorDescriptor(Pointer(), [64, 64], [64, 1], [32, 32], layout)
print(hashlib.sha256(store_block.warmup(descriptor, 32, grid=(1,)).asm["cubin"]).hexdigest())
