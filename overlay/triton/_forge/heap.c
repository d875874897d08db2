/* A quicker malloc for small blocks, which is preloaded into the tuner's workers and into no other process.
 *
 * MLIR and LLVM make and free millions of small objects, and the C library spends much of a compilation on merging and
 * splitting their blocks. A worker ends after one kernel, so here a block keeps its size for good, and no memory is
 * given back. Each thread has lists of its own, so there is no lock for a fork to leave held.
 *
 * All else goes to the next allocator: large blocks, calloc, and every block once the arena is full or if there is none.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* In bytes. Sizes are rounded up to whole steps, and a slab is cut into blocks of one size. The arena is smaller than
 * the 512 MB huge page of an Arm host with 64 KB pages, so that a worker is never given one of those. */
enum { STEP = 16, LARGEST = 1024, SLAB = 16 << 10, ARENA = 256 << 20, SLABS = ARENA / SLAB };

/* The function of this name that the process would have without us. */
#define NEXT(name) ({ static __typeof__(name) *_Atomic next; next ?: (next = dlsym(RTLD_NEXT, #name)); })

struct bin {
    void *freed; /* each freed block starts with the address of the next */
    char *fresh;
    size_t fresh_bytes;
};

static char *arena;
static atomic_size_t slabs_taken;
static uint16_t block_size_in_slab[SLABS];
/* The default kind of thread-local variable may call malloc when it is first used. */
static _Thread_local struct bin bins[LARGEST / STEP + 1] __attribute__((tls_model("initial-exec")));

static int is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur != RLIM_INFINITY;
}

__attribute__((constructor)) static void reserve_arena(void) {
    /* Only what is touched takes memory, but these limits count all of the arena. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) return;
    void *memory = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return;
    madvise(memory, ARENA, MADV_HUGEPAGE);
    arena = memory;
}

/* Zero for a block of the next allocator. */
static size_t size_of(void *block) {
    size_t offset = (uintptr_t)block - (uintptr_t)arena;
    return offset < ARENA ? block_size_in_slab[offset / SLAB] : 0;
}

static void *small_block(size_t wanted) {
    if (wanted == 0 || wanted > LARGEST || !arena) return NULL;
    size_t size = (wanted + STEP - 1) / STEP * STEP;
    struct bin *bin = &bins[size / STEP];
    void *block = bin->freed;
    if (block) {
        bin->freed = *(void **)block;
        return block;
    }
    if (bin->fresh_bytes < size) {
        size_t slab = slabs_taken++;
        if (slab >= SLABS) return NULL;
        block_size_in_slab[slab] = size;
        bin->fresh = arena + slab * SLAB;
        bin->fresh_bytes = SLAB;
    }
    block = bin->fresh;
    bin->fresh += size;
    bin->fresh_bytes -= size;
    return block;
}

void *malloc(size_t size) { return small_block(size) ?: NEXT(malloc)(size); }

/* LLVM's tables come this way, through C++'s aligned `new`. */
void *aligned_alloc(size_t alignment, size_t size) {
    return (alignment <= STEP ? small_block(size) : NULL) ?: NEXT(aligned_alloc)(alignment, size);
}

void free(void *block) {
    size_t size = size_of(block);
    if (size) {
        *(void **)block = bins[size / STEP].freed;
        bins[size / STEP].freed = block;
    } else if (block) {
        NEXT(free)(block);
    }
}

void *realloc(void *block, size_t wanted) {
    size_t size = size_of(block);
    if (!size) return NEXT(realloc)(block, wanted);
    if (wanted <= size) return block;
    void *larger = malloc(wanted);
    if (larger) {
        memcpy(larger, block, size);
        free(block);
    }
    return larger;
}

size_t malloc_usable_size(void *block) { return size_of(block) ?: NEXT(malloc_usable_size)(block); }
