"""Uses malloc and its kin as C programs do, and prints as JSON whether our allocator served a small block."""

import ctypes
import json
import os
import random
import resource
import sys
from concurrent.futures import ThreadPoolExecutor

SIZE, POINTER = ctypes.c_size_t, ctypes.c_void_p
SIZES = (1, 15, 16, 17, 100, 1008, 1023, 1024, 1025, 5000, 200_000)
ARENA = 256 << 20


def function(name, result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)((name, ctypes.CDLL(None)))


malloc, calloc = function("malloc", POINTER, SIZE), function("calloc", POINTER, SIZE, SIZE)
aligned_alloc, realloc = function("aligned_alloc", POINTER, SIZE, SIZE), function("realloc", POINTER, POINTER, SIZE)
free, usable_size = function("free", None, POINTER), function("malloc_usable_size", SIZE, POINTER)


def new_block(generator, size):
    alignment = generator.choice([16, 16, 16, 64, 4096])
    if alignment == 16 and generator.random() < 0.7:
        block = malloc(size)
    elif alignment == 16 and generator.random() < 0.5:
        block = calloc(size, 1)
        assert ctypes.string_at(block, size) == bytes(size)
    else:
        block = aligned_alloc(alignment, -(-size // alignment) * alignment)
    assert block % alignment == 0
    return block


def churn(seed, shared):
    """Each block is filled to its usable end, so two that overlap spoil each other. Threads free each other's."""
    generator = random.Random(seed)
    for _ in range(3000):
        size, block = generator.choice(SIZES), None
        if len(shared) > 300:
            block, content = shared.pop(generator.randrange(200))
            assert ctypes.string_at(block, len(content)) == content
            if generator.random() < 0.5:
                block = realloc(block, size)
                assert ctypes.string_at(block, min(size, len(content))) == content[:size]
            else:
                block = free(block)
        block = block or new_block(generator, size)
        assert usable_size(block) >= size
        content = generator.randbytes(1) * usable_size(block)
        ctypes.memmove(block, content, len(content))
        shared.append((block, content))


def is_ours(block):
    """The C library gives 104 bytes for 100."""
    return usable_size(block) == 112


def main(case):
    if case == "limited":  # and again, as the allocator reads the limit when it is loaded
        resource.setrlimit(resource.RLIMIT_AS, (ARENA * 8,) * 2)
        os.execv(sys.executable, [sys.executable, __file__, "usual"])
    if case == "full":
        blocks = [malloc(1024) for _ in range(ARENA // 1024)]
        assert len(set(blocks) - {None}) == len(blocks)
    shared = []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, range(4), [shared] * 4))
        if not (child := os.fork()):
            churn(4, shared)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    assert malloc(2**63) is None
    block = malloc(100)
    assert realloc(block, 2**63) is None
    free(block)
    free(None)
    print(json.dumps([is_ours(malloc(100)) for _ in range(2000)][-1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
