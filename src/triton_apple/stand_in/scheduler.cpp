// Runs a grid on one CPU thread: one threadgroup at a time, with a fiber for each GPU thread.
//
// A thread runs on until it must wait, and a SIMD group as far as it can before the next one starts. A GPU may do
// the same, so a missing barrier gives wrong numbers here on every run rather than now and then.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "fibers.h"
#include "include/stand_in.h"
#include "subnormals.h"
#include "traps.h"

using namespace stand_in;

namespace {

constexpr unsigned MAX_THREADS = 1024;
// Address space, not memory. A group's threads share it equally, as they do a tile's elements.
constexpr size_t ALL_STACKS = size_t(1) << 30, GUARD = 64 << 10;

enum class Order { alternate, forward, reverse, shuffle };
enum class State { ready, in_simd_operation, at_barrier, finished };

union Offer {
  unsigned long bits;
  long integer;
  float real;
  struct { float left[2], right[2]; } matrices;
};

struct Thread {
  void *stack;
  State state;
  int line;
  Offer offer;
};

struct Extent {
  unsigned long start, end;
};

extern Scheduler scheduler;
const Kernel *kernel;
void **buffers;
const Extent *storages;
unsigned storage_count;
Thread threads[MAX_THREADS];
void *launcher_stack;
char *stacks;
unsigned stack_count;
char failure[256];

Order order;
unsigned long random_state;
bool is_backwards;
// SIMD groups take turns in the order of `simdgroups`, and the lanes of each in the order of `lanes`.
unsigned simdgroups[MAX_THREADS / LANES], simdgroup_count, simdgroup_turn, lanes[LANES], lane_turn;

// What the lanes of the running SIMD group gave to its last operation.
Offer offers[LANES];
bool took_part[LANES];

void describe_failure(const char *format, ...) {
  const Position &group = scheduler.group;
  int length = snprintf(failure, sizeof failure, "in threadgroup (%u, %u, %u), ", group.x, group.y, group.z);
  va_list values;
  va_start(values, format);
  vsnprintf(failure + length, sizeof failure - length, format, values);
  va_end(values);
}

void leave() { switch_fiber(&threads[scheduler.thread_index].stack, launcher_stack); }

void fail(const char *what) {
  describe_failure("thread %u %s", scheduler.thread_index, what);
  leave();
}

void check_store(const void *at, unsigned long bytes, unsigned long alignment) {
  auto is_in = [=](unsigned long start, unsigned long end) {
    unsigned long address = reinterpret_cast<unsigned long>(at);
    start &= -alignment, end = (end + alignment - 1) & -alignment;
    return start <= address && address <= end && bytes <= end - address;
  };
  for (unsigned index = 0; index < storage_count; ++index)
    if (is_in(storages[index].start, storages[index].end)) return;
  if (is_in(reinterpret_cast<unsigned long>(kernel->memory), reinterpret_cast<unsigned long>(kernel->memory_end))) return;
  fail("used a bad address: it would have written outside its tensors. `triton-mps check` names the line");
}

unsigned random_below(unsigned end) {
  random_state = random_state * 6364136223846793005ul + 1442695040888963407ul;
  return (random_state >> 33) % end;
}

void arrange(unsigned *turns, unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    unsigned place = order == Order::shuffle ? random_below(i + 1) : i;
    turns[i] = turns[place];
    turns[place] = is_backwards ? count - 1 - i : i;
  }
}

void start_round() {
  arrange(simdgroups, simdgroup_count);
  arrange(lanes, LANES);
  simdgroup_turn = lane_turn = 0;
}

// Lets the threads from `first` to `end` that are in `state` go on, and says whether there were any.
bool release(unsigned first, unsigned end, State state, const char *operation) {
  unsigned waiting = first;
  while (waiting < end && threads[waiting].state != state) ++waiting;
  if (waiting == end) return false;
  int line = threads[waiting].line;
  for (unsigned index = first; index < end; ++index) {
    Thread &thread = threads[index];
    if (scheduler.is_strict && (thread.state != state || thread.line != line)) {
      describe_failure("thread %u never reaches the %s on line %d, where thread %u waits", index, operation, line, waiting);
      leave();
    }
    if (thread.state == state) thread.state = State::ready;
  }
  return true;
}

bool release_simdgroup(unsigned first) {
  for (unsigned lane = 0; lane < LANES; ++lane) {
    took_part[lane] = threads[first + lane].state == State::in_simd_operation;
    offers[lane] = threads[first + lane].offer;
  }
  return release(first, first + LANES, State::in_simd_operation, "SIMD operation");
}

// The thread whose turn it is, or null once all have finished.
Thread *next_thread() {
  for (;;) {
    unsigned first = simdgroups[simdgroup_turn] * LANES;
    while (lane_turn < LANES)
      if (Thread *thread = &threads[first + lanes[lane_turn++]]; thread->state == State::ready) return thread;
    lane_turn = 0;
    if (release_simdgroup(first) || ++simdgroup_turn < simdgroup_count) continue;
    if (!release(0, scheduler.group_size, State::at_barrier, "barrier")) return nullptr;
    start_round();
  }
}

void wait_in(State state, int line) {
  Thread *self = &threads[scheduler.thread_index];
  self->state = state, self->line = line;
  Thread *next = next_thread();
  if (!next) return leave();
  scheduler.thread_index = next - threads;
  if (next != self) switch_fiber(&self->stack, next->stack);
}

void barrier(int line) { wait_in(State::at_barrier, line); }
void simd_barrier(int line) { wait_in(State::in_simd_operation, line); }
Offer &own_offer() { return threads[scheduler.thread_index].offer; }

unsigned long shuffle(unsigned long bits, unsigned lane, int line) {
  if (lane >= LANES && scheduler.is_strict) {
    describe_failure("thread %u shuffles from lane %u on line %d", scheduler.thread_index, lane, line);
    leave();
  }
  own_offer().bits = bits;
  simd_barrier(line);
  return lane < LANES && took_part[lane] ? offers[lane].bits : bits;
}

template <class T, T Offer::*member> T reduce(T value, Reduction how, int line) {
  own_offer().*member = value;
  simd_barrier(line);
  T parts[LANES], neutral = how == Reduction::sum ? 0 : value;
  for (unsigned lane = 0; lane < LANES; ++lane) parts[lane] = took_part[lane] ? offers[lane].*member : neutral;
  for (unsigned width = LANES / 2; width; width /= 2)
    for (unsigned lane = 0; lane < width; ++lane) {
      T a = parts[lane], b = parts[lane + width];
      parts[lane] = how == Reduction::sum ? a + b : a != a || (how == Reduction::max ? a < b : b < a) ? b : a;
    }
  return parts[0];
}

constexpr unsigned lane_holding(unsigned row, unsigned column) {
  return (row & 4) << 2 | (column & 4) << 1 | (row & 3) << 1 | (column & 2) >> 1;
}

void multiply_accumulate(float sum[2], const float left[2], const float right[2], int line) {
  own_offer().matrices = {{left[0], left[1]}, {right[0], right[1]}};
  simd_barrier(line);
  unsigned lane = scheduler.thread_index % LANES, row = matrix_row(lane), column = matrix_column(lane);
  for (unsigned k = 0; k < 8; ++k)
    for (unsigned i = 0; i < 2; ++i)
      sum[i] += offers[lane_holding(row, k)].matrices.left[k % 2] * offers[lane_holding(k, column)].matrices.right[i];
}

Scheduler scheduler = {0, 0, {}, {}, false, barrier, simd_barrier, shuffle, reduce<float, &Offer::real>,
                       reduce<long, &Offer::integer>, multiply_accumulate, check_store, fail};

void run_thread() {
  kernel->run(&scheduler, buffers);
  wait_in(State::finished, 0);
}

size_t stack_bytes() { return ALL_STACKS / stack_count / GUARD * GUARD; }

bool map_stacks(unsigned count) {
  if (count == stack_count) return true;
  if (stack_count) munmap(stacks, ALL_STACKS);
  void *memory = mmap(nullptr, ALL_STACKS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  stacks = static_cast<char *>(memory), stack_count = memory == MAP_FAILED ? 0 : count;
#ifdef MADV_NOHUGEPAGE
  if (stack_count) madvise(stacks, ALL_STACKS, MADV_NOHUGEPAGE);  // or each thread would take two megabytes
#endif
  for (unsigned index = 0; index < stack_count; ++index) mprotect(stacks + index * stack_bytes(), GUARD, PROT_NONE);
  return stack_count;
}

void run_threadgroup() {
  // Threadgroup memory starts as anything. These bytes are a NaN in every float type, and -1 as an integer.
  memset(kernel->memory, 0xFF, kernel->memory_end - kernel->memory);
  for (unsigned index = 0; index < simdgroup_count * LANES; ++index) {
    threads[index].state = index < scheduler.group_size ? State::ready : State::finished;
    // Stacks that all start at one offset in a page would fight over a few lines of the cache.
    if (index < scheduler.group_size)
      threads[index].stack = new_fiber(stacks + (index + 1) * stack_bytes() - index % 61 * 64, run_thread);
  }
  start_round();
  scheduler.thread_index = next_thread() - threads;
  switch_fiber(&launcher_stack, threads[scheduler.thread_index].stack);
}

void run_grid() {
  Position &group = scheduler.group;
  is_backwards = order == Order::reverse;
  for (group.z = 0; group.z < scheduler.groups.z; ++group.z)
    for (group.y = 0; group.y < scheduler.groups.y; ++group.y)
      for (group.x = 0; group.x < scheduler.groups.x; ++group.x) {
        run_threadgroup();
        if (*failure) return;
        is_backwards ^= order == Order::alternate;
      }
}

}  // namespace

// Returns what went wrong, or an empty string. One launch at a time.
extern "C" __attribute__((visibility("default"))) const char *stand_in_launch(
    const Kernel *launched, void **arguments, const Extent *writable, unsigned writable_count, unsigned x, unsigned y,
    unsigned z, unsigned group_size, bool is_strict, Order thread_order, unsigned long seed) {
  if (!map_stacks(group_size)) return "there is no room for the threads' stacks, which need 1 GiB of address space";
  kernel = launched, buffers = arguments, order = thread_order, random_state = seed, *failure = 0;
  storages = writable, storage_count = writable_count;
  scheduler.groups = {x, y, z}, scheduler.group_size = group_size, scheduler.is_strict = is_strict;
  simdgroup_count = (group_size + LANES - 1) / LANES;
  const subnormals::Flushing flushing;
  switch (sigsetjmp(traps::on_signal, 1)) {
    case 0:
      traps::install();
      run_grid();
      break;
    case SIGINT:
      traps::remove();
      raise(SIGINT);  // for Python's own handler
      return "the launch was interrupted";
    default:
      describe_failure("thread %u used a bad address, or more than %zu KiB of stack", scheduler.thread_index,
                       (stack_bytes() - GUARD) >> 10);
  }
  traps::remove();
  return failure;
}
