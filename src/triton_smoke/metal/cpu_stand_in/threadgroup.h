// Runs a threadgroup on one CPU thread, with a fibre for each GPU thread.
//
// A SIMD group runs as far as it can before the next one starts, and every other threadgroup runs backwards.
// A GPU may do either, so a missing barrier gives wrong numbers here on every run rather than now and then.
#pragma once
#include <ucontext.h>

namespace stand_in {

constexpr unsigned LANES = 32, MAX_THREADS = 1024, STACK_BYTES = 64 << 10;

struct Position {
  unsigned x, y, z;
  operator unsigned() const { return x; }
};

enum class State { ready, at_simd, at_barrier, finished };

struct Thread {
  ucontext_t context;
  State state;
  bool active;                          // it took part in its SIMD group's last exchange
  unsigned long long offered, settled;  // what it gives to the next exchange, and gave to the last
};

static Thread threads[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static ucontext_t scheduler;
static void (*body)();
static unsigned current, size;
static Position group, groups;

inline void wait(State state) {
  threads[current].state = state;
  swapcontext(&threads[current].context, &scheduler);
}

// The attributes that a kernel's parameters may carry. Threadgroups are one-dimensional.
inline Position threadgroup_position_in_grid() { return group; }
inline Position threadgroups_per_grid() { return groups; }
inline Position threads_per_threadgroup() { return {size, 1, 1}; }
inline Position thread_position_in_threadgroup() { return {current, 0, 0}; }
inline Position thread_position_in_grid() { return {group.x * size + current, group.y, group.z}; }
inline unsigned thread_index_in_threadgroup() { return current; }
inline unsigned thread_index_in_simdgroup() { return current % LANES; }
inline unsigned simdgroup_index_in_threadgroup() { return current / LANES; }

// Waits for the rest of the SIMD group, after which `lane_value` reads what any lane gave.
template <class T> void exchange(T value) {
  __builtin_memcpy(&threads[current].offered, &value, sizeof value);
  wait(State::at_simd);
}

template <class T> T lane_value(unsigned lane, T if_inactive) {
  unsigned index = current / LANES * LANES + lane;
  if (lane < LANES && index < size && threads[index].active)
    __builtin_memcpy(&if_inactive, &threads[index].settled, sizeof(T));
  return if_inactive;
}

inline bool release(unsigned first, unsigned end, State from) {
  bool any = false;
  for (Thread *thread = threads + first; thread < threads + end; ++thread) {
    thread->settled = thread->offered;
    if ((thread->active = thread->state == from)) thread->state = State::ready, any = true;
  }
  return any;
}

inline void run_simdgroup(unsigned first, bool backwards) {
  unsigned end = first + LANES < size ? first + LANES : size;
  do {
    for (unsigned lane = 0; lane < end - first; ++lane) {
      current = backwards ? end - 1 - lane : first + lane;
      if (threads[current].state == State::ready) swapcontext(&scheduler, &threads[current].context);
    }
  } while (release(first, end, State::at_simd));
}

inline void run_threadgroup(bool backwards) {
  for (unsigned index = 0; index < size; ++index) {
    ucontext_t &context = threads[index].context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[index];
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_link = &scheduler;
    makecontext(&context, +[] { body(), threads[current].state = State::finished; }, 0);
    threads[index].state = State::ready;
  }
  unsigned count = (size + LANES - 1) / LANES;
  do {
    for (unsigned simd = 0; simd < count; ++simd) run_simdgroup((backwards ? count - 1 - simd : simd) * LANES, backwards);
  } while (release(0, size, State::at_barrier));
}

inline void dispatch(void (*kernel)(), Position grid, unsigned group_size) {
  body = kernel, groups = grid, size = group_size;
  bool backwards = false;
  for (group.z = 0; group.z < grid.z; ++group.z)
    for (group.y = 0; group.y < grid.y; ++group.y)
      for (group.x = 0; group.x < grid.x; ++group.x, backwards = !backwards) run_threadgroup(backwards);
}

// A bound buffer, which becomes the pointer or the reference that the kernel declares.
struct Buffer {
  void *address;
  template <class T> operator T *() const { return static_cast<T *>(address); }
  template <class T> operator const T &() const { return *static_cast<T *>(address); }
};

static void **buffers;

}  // namespace stand_in
