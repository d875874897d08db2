// Fibers switch only where they wait, so plain reads and writes are atomic and already in order.
#pragma once

namespace metal {

enum memory_order { memory_order_relaxed, memory_order_seq_cst };
enum thread_scope { thread_scope_threadgroup, thread_scope_device };
template <class T> struct atomic { T value; };
using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_float = atomic<float>;

inline void atomic_thread_fence(int, memory_order, thread_scope) {}
template <class T> T atomic_load_explicit(const atomic<T> *at, memory_order) { return at->value; }

// An atomic on a narrow type takes the whole word around it, which may reach past the storage's last byte.
template <class T> void check_word(atomic<T> *at) { stand_in::scheduler->check_store(at, sizeof *at, sizeof *at); }

#define STAND_IN_ATOMIC(name, result) \
  template <class T> T atomic_##name##_explicit(atomic<T> *at, decltype(at->value) operand, memory_order) { \
    check_word(at); \
    T old = at->value; \
    at->value = result; \
    return old; \
  }
STAND_IN_ATOMIC(store, operand) STAND_IN_ATOMIC(exchange, operand)
STAND_IN_ATOMIC(fetch_add, old + operand) STAND_IN_ATOMIC(fetch_sub, old - operand)
STAND_IN_ATOMIC(fetch_and, old & operand) STAND_IN_ATOMIC(fetch_or, old | operand)
STAND_IN_ATOMIC(fetch_xor, old ^ operand)
STAND_IN_ATOMIC(fetch_max, old < operand ? operand : old) STAND_IN_ATOMIC(fetch_min, operand < old ? operand : old)

// A weak exchange may fail for no reason. Every third one does, which shows a caller that does not try again.
template <class T>
bool atomic_compare_exchange_weak_explicit(atomic<T> *at, T *expected, T desired, memory_order, memory_order) {
  static uint calls;
  check_word(at);
  bool succeeds = at->value == *expected && !(stand_in::scheduler->is_strict && ++calls % 3 == 0);
  succeeds ? at->value = desired : *expected = at->value;
  return succeeds;
}

}  // namespace metal
