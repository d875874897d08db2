// Metal's common, integer and math functions.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")

namespace metal {

#define STAND_IN_HALF template <class T> typename stand_in::IfHalf<T>::type
#define STAND_IN_UNARY(name, value) \
  inline float name(float x) { return value; } \
  STAND_IN_HALF name(T x) { return name(float(x)); }
#define STAND_IN_BINARY(name, value) \
  inline float name(float x, float y) { return value; } \
  STAND_IN_HALF name(T x, T y) { return name(float(x), float(y)); }
#define STAND_IN_C1(name) STAND_IN_UNARY(name, __builtin_##name##f(x))
#define STAND_IN_C2(name) STAND_IN_BINARY(name, __builtin_##name##f(x, y))

STAND_IN_C1(acos) STAND_IN_C1(acosh) STAND_IN_C1(asin) STAND_IN_C1(asinh) STAND_IN_C1(atan) STAND_IN_C1(atanh)
STAND_IN_C1(ceil) STAND_IN_C1(cos) STAND_IN_C1(cosh) STAND_IN_C1(exp) STAND_IN_C1(exp2) STAND_IN_C1(fabs)
STAND_IN_C1(floor) STAND_IN_C1(log) STAND_IN_C1(log10) STAND_IN_C1(log2) STAND_IN_C1(rint) STAND_IN_C1(round)
STAND_IN_C1(sin) STAND_IN_C1(sinh) STAND_IN_C1(sqrt) STAND_IN_C1(tan) STAND_IN_C1(tanh) STAND_IN_C1(trunc)
STAND_IN_C2(atan2) STAND_IN_C2(copysign) STAND_IN_C2(fmod) STAND_IN_C2(pow)
// Not the C library's, which let a signalling NaN through.
STAND_IN_BINARY(fmax, x != x || x < y ? y : x)
STAND_IN_BINARY(fmin, x != x || y < x ? y : x)
STAND_IN_BINARY(divide, x / y)
STAND_IN_UNARY(exp10, __builtin_powf(10, x))
STAND_IN_UNARY(rsqrt, 1 / __builtin_sqrt(x))
STAND_IN_UNARY(sinpi, x == trunc(x) ? 0 * x : __builtin_sin(__builtin_acos(-1) * fmod(x, 2.0f)))
STAND_IN_UNARY(cospi, fabs(fmod(x, 1.0f)) == 0.5f ? 0 : __builtin_cos(__builtin_acos(-1) * fmod(x, 2.0f)))

inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
STAND_IN_HALF fma(T a, T b, T c) { return __builtin_fma(a, b, c); }
inline float ldexp(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
inline float frexp(float x, int &exponent) { return __builtin_frexpf(x, &exponent); }
inline int ilogb(float x) { return __builtin_ilogbf(x); }
inline bool isnan(float x) { return x != x; }
inline bool isinf(float x) { return __builtin_isinf(x); }
inline bool isfinite(float x) { return __builtin_isfinite(x); }
inline bool signbit(float x) { return __builtin_signbit(x); }

template <class T> T abs(T x) { return x <= 0 ? T(0) - x : x; }
template <class T> T max(T a, T b) { return a != a || a < b ? b : a; }
template <class T> T min(T a, T b) { return a != a || b < a ? b : a; }
template <class T> T clamp(T x, T low, T high) { return min(max(x, low), high); }

template <class T> T mulhi(T a, T b) { return T((unsigned __int128)a * (unsigned __int128)b >> 8 * sizeof(T)); }
template <class T> T popcount(T x) { return __builtin_popcountl(ulong(x) << (64 - 8 * sizeof x)); }
template <class T> T clz(T x) { return x ? __builtin_clzl(ulong(x) << (64 - 8 * sizeof x)) : 8 * sizeof x; }
template <class T> T reverse_bits(T x) {
  ulong reversed = 0;
  for (uint bit = 0; bit < 8 * sizeof x; ++bit) reversed = reversed << 1 | (ulong(x) >> bit & 1);
  return T(reversed);
}
template <class T> T ctz(T x) { return x ? __builtin_ctzl(x) : 8 * sizeof x; }

namespace precise = metal;

// The same as the precise ones, but where Apple's specification says how a quick one is worked out.
namespace fast {
using namespace metal;
inline float sqrt(float x) { return x == 0 || isinf(x) ? metal::sqrt(x) : x * rsqrt(x); }
}  // namespace fast

}  // namespace metal
