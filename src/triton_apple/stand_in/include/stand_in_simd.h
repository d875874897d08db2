// Barriers, and what the lanes of a SIMD group do together.
#pragma once

#define STAND_IN_LINE int line = __builtin_LINE()

namespace stand_in {

template <class T> T reduce(T value, Reduction how, int line) { return scheduler->reduce_integer(value, how, line); }
inline float reduce(float value, Reduction how, int line) { return scheduler->reduce_float(value, how, line); }
inline half reduce(half value, Reduction how, int line) { return scheduler->reduce_float(value, how, line); }

// Where in memory this lane's element of a matrix lies.
inline ulong matrix_offset(uint element, ulong stride, const ulong2 &origin, bool is_transposed) {
  uint row = matrix_row(thread_index_in_simdgroup()), column = matrix_column(thread_index_in_simdgroup()) + element;
  return (origin.y + (is_transposed ? column : row)) * stride + origin.x + (is_transposed ? row : column);
}

// Source that is not held to the strict rules may count on a SIMD group running in step.
inline void keep_in_step(int line) {
  if (!scheduler->is_strict) scheduler->simd_barrier(line);
}

}  // namespace stand_in

namespace metal {

enum mem_flags { mem_none, mem_device, mem_threadgroup };
inline void threadgroup_barrier(int, STAND_IN_LINE) { stand_in::scheduler->barrier(line); }
inline void simdgroup_barrier(int, STAND_IN_LINE) { stand_in::scheduler->simd_barrier(line); }

template <class T> T simd_shuffle(T value, ushort lane, STAND_IN_LINE) {
  ulong bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = stand_in::scheduler->shuffle(bits, lane, line);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}
template <class T> T simd_broadcast(T value, ushort lane, STAND_IN_LINE) { return simd_shuffle(value, lane, line); }
template <class T> T simd_shuffle_xor(T value, ushort mask, STAND_IN_LINE) {
  return simd_shuffle(value, stand_in::thread_index_in_simdgroup() ^ mask, line);
}
// These two do not wrap around: a lane with no such neighbour keeps its value.
template <class T> T simd_shuffle_up(T value, ushort by, STAND_IN_LINE) {
  uint lane = stand_in::thread_index_in_simdgroup();
  return simd_shuffle(value, lane >= by ? lane - by : lane, line);
}
template <class T> T simd_shuffle_down(T value, ushort by, STAND_IN_LINE) {
  uint lane = stand_in::thread_index_in_simdgroup();
  return simd_shuffle(value, lane + by < stand_in::LANES ? lane + by : lane, line);
}

template <class T> T simd_sum(T x, STAND_IN_LINE) { return stand_in::reduce(x, stand_in::Reduction::sum, line); }
template <class T> T simd_max(T x, STAND_IN_LINE) { return stand_in::reduce(x, stand_in::Reduction::max, line); }
template <class T> T simd_min(T x, STAND_IN_LINE) { return stand_in::reduce(x, stand_in::Reduction::min, line); }

template <class T, int COLUMNS = 8, int ROWS = 8> struct simdgroup_matrix {
  static_assert(COLUMNS == 8 && ROWS == 8, "Metal's matrices are 8x8");
  T elements[2];
  simdgroup_matrix() = default;
  explicit simdgroup_matrix(T diagonal) {
    uint lane = stand_in::thread_index_in_simdgroup();
    for (uint i = 0; i < 2; ++i)
      elements[i] = stand_in::matrix_row(lane) == stand_in::matrix_column(lane) + i ? diagonal : T(0);
  }
  T *thread_elements() { return elements; }
};
using simdgroup_float8x8 = simdgroup_matrix<float>;
using simdgroup_half8x8 = simdgroup_matrix<half>;
using simdgroup_bfloat8x8 = simdgroup_matrix<bfloat>;

template <class T, int = 8, int = 8> simdgroup_matrix<T> make_filled_simdgroup_matrix(T value) {
  simdgroup_matrix<T> matrix;
  matrix.elements[0] = matrix.elements[1] = value;
  return matrix;
}

template <class T>
void simdgroup_load(simdgroup_matrix<T> &matrix, const T *from, ulong stride = 8, const ulong2 &origin = {0, 0},
                    bool is_transposed = false, STAND_IN_LINE) {
  stand_in::keep_in_step(line);
  for (uint i = 0; i < 2; ++i) matrix.elements[i] = from[stand_in::matrix_offset(i, stride, origin, is_transposed)];
  stand_in::keep_in_step(line);
}

template <class T>
void simdgroup_store(simdgroup_matrix<T> matrix, T *to, ulong stride = 8, const ulong2 &origin = {0, 0},
                     bool is_transposed = false, STAND_IN_LINE) {
  stand_in::keep_in_step(line);
  for (uint i = 0; i < 2; ++i) to[stand_in::matrix_offset(i, stride, origin, is_transposed)] = matrix.elements[i];
  stand_in::keep_in_step(line);
}

template <class Sum, class Left, class Right>
void simdgroup_multiply_accumulate(simdgroup_matrix<Sum> &result, simdgroup_matrix<Left> a, simdgroup_matrix<Right> b,
                                   simdgroup_matrix<Sum> c, STAND_IN_LINE) {
  float left[] = {a.elements[0], a.elements[1]}, right[] = {b.elements[0], b.elements[1]};
  float sum[] = {c.elements[0], c.elements[1]};
  stand_in::scheduler->multiply_accumulate(sum, left, right, line);
  result.elements[0] = sum[0], result.elements[1] = sum[1];
}

}  // namespace metal
