// An Apple GPU reads a subnormal float as zero, and gives zero for a subnormal result. A CPU can be told to do the same.
// Subnormal halves are kept on both.
#pragma once

namespace subnormals {

#if defined(__x86_64__)
constexpr unsigned long FLUSH = 1 << 15 | 1 << 6;  // MXCSR's bits for results and for operands
inline unsigned long mode() { return __builtin_ia32_stmxcsr(); }
inline void set_mode(unsigned long bits) { __builtin_ia32_ldmxcsr(bits); }
#elif defined(__aarch64__)
constexpr unsigned long FLUSH = 1 << 24;  // FPCR's one bit for both
inline unsigned long mode() {
  unsigned long bits;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
inline void set_mode(unsigned long bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
#error "the stand-in runs on x86-64 and arm64"
#endif

// Flushes for as long as it lives.
struct Flushing {
  const unsigned long before = mode();
  Flushing() { set_mode(before | FLUSH); }
  ~Flushing() { set_mode(before); }
};

}  // namespace subnormals
