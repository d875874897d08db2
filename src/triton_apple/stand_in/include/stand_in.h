// What a compiled kernel and the scheduler know of each other.
#pragma once

namespace stand_in {

constexpr unsigned LANES = 32;

struct Position {
  unsigned x, y, z;
  operator unsigned() const { return x; }
};

enum class Reduction { sum, max, min };

// Of an 8x8 matrix a lane holds two neighbours in one row.
constexpr unsigned matrix_row(unsigned lane) { return (lane >> 4 & 1) * 4 + (lane >> 1 & 3); }
constexpr unsigned matrix_column(unsigned lane) { return (lane >> 3 & 1) * 4 + (lane & 1) * 2; }

// Each function makes the calling thread wait for others. `line` is that of the call, in the Metal source.
struct Scheduler {
  unsigned thread_index, group_size;
  Position group, groups;
  bool is_strict;
  void (*barrier)(int line);
  void (*simd_barrier)(int line);
  unsigned long (*shuffle)(unsigned long bits, unsigned lane, int line);
  float (*reduce_float)(float value, Reduction, int line);
  long (*reduce_integer)(long value, Reduction, int line);
  void (*multiply_accumulate)(float sum[2], const float left[2], const float right[2], int line);
  // Fails unless the bytes are in an argument's storage, whose ends are first rounded outwards to `alignment`.
  void (*check_store)(const void *at, unsigned long bytes, unsigned long alignment);
  void (*fail)(const char *what);  // does not return
};

struct Kernel {
  void (*run)(const Scheduler *, void **buffers);
  char *memory, *memory_end;  // every threadgroup variable lies between these
};

}  // namespace stand_in
