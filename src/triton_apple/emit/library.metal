// What Triton has and Metal 3.1 lacks. A kernel gets only the functions that it calls.
// Each is one paragraph, and comes after those that it calls. A paragraph that starts with "Without FEATURE:"
// replaces the function of the same name when that feature is turned off.

static inline float tt_from_bf16(ushort bits) {
  return as_type<float>((uint)bits << 16);
}

// Unlike Metal's cast, it keeps subnormals.
// Adding just under half of the last place, and one more to an odd value, rounds ties to even.
static inline ushort tt_to_bf16_by_bits(float x) {
  uint bits = as_type<uint>(x);
  return (ushort)(isnan(x) ? 0x7fffu : (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}

static inline ushort tt_to_bf16(float x) {
  return as_type<ushort>((bfloat)x);
}

// Without bfloat_casts:
static inline ushort tt_to_bf16(float x) {
  return tt_to_bf16_by_bits(x);
}

static inline ushort tt_bf16_toward_zero(float x) {
  return (ushort)(isnan(x) ? 0x7fffu : as_type<uint>(x) >> 16);
}

static inline half tt_half_toward_zero(float x) {
  half nearest = (half)x;
  return fabs((float)nearest) > fabs(x) ? as_type<half>((ushort)(as_type<ushort>(nearest) - 1)) : nearest;
}

// `largest` is the code of the largest finite value. A format with one zero uses the other's code for NaN.
static inline float tt_from_fp8(uchar bits, int mantissa, int bias, int largest, bool one_zero) {
  int code = bits & 0x7f;
  float size = code >> mantissa == 0
      ? (float)code * as_type<float>((uint)(128 - bias - mantissa) << 23)
      : as_type<float>((uint)(code + ((127 - bias) << mantissa)) << (23 - mantissa));
  if (code > largest) size = mantissa == 2 && code == largest + 1 ? INFINITY : NAN;
  if (one_zero && bits == 0x80) size = NAN;
  return bits & 0x80 ? -size : size;
}

// What is too large becomes the largest finite value, as on NVIDIA's GPUs.
static inline uchar tt_to_fp8(float x, int mantissa, int bias, int largest, bool one_zero, bool nearest) {
  if (isnan(x)) return (uchar)(one_zero ? 0x80 : 0x7f);
  float size = fmin(fabs(x), 131072.0f);
  int exponent = max((int)(as_type<uint>(size) >> 23) - 127, 1 - bias);
  float steps = size * as_type<float>((uint)(127 + mantissa - exponent) << 23);
  int code = min(((exponent + bias - 1) << mantissa) + (int)(nearest ? rint(steps) : floor(steps)), largest);
  return (uchar)(signbit(x) && !(one_zero && code == 0) ? code | 0x80 : code);
}

// A plain cast is undefined out of range. These saturate, and turn NaN into 0.
static inline int tt_to_int(float x) {
  return isnan(x) ? 0 : x >= 2147483648.0f ? 0x7fffffff : (int)fmax(x, -2147483648.0f);
}

static inline int tt_to_narrow(float x, int lowest, int highest) {
  return min(max(tt_to_int(x), lowest), highest);
}

static inline uint tt_to_uint(float x) {
  return x >= 4294967296.0f ? 0xffffffffu : (uint)fmax(x, 0.0f);
}

static inline long tt_to_long(float x) {
  return isnan(x) ? 0 : x >= 9.22337204e18f ? (long)0x7ffffffffffffffful : (long)fmax(x, -9.22337204e18f);
}

static inline ulong tt_to_ulong(float x) {
  return x >= 1.84467441e19f ? 0xfffffffffffffffful : (ulong)fmax(x, 0.0f);
}

static inline ulong tt_mulhi_long(ulong a, ulong b) {
  ulong a0 = (uint)a, a1 = a >> 32, b0 = (uint)b, b1 = b >> 32;
  ulong middle = a1 * b0 + (a0 * b0 >> 32);
  return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint)middle) >> 32);
}

// A negative factor counts 2**64 too much as an unsigned one, which adds the other factor to the high half.
static inline long tt_mulhi_signed_long(long a, long b) {
  return (long)(tt_mulhi_long((ulong)a, (ulong)b) - (a < 0 ? (ulong)b : 0) - (b < 0 ? (ulong)a : 0));
}

static inline int tt_clz_long(ulong x) {
  return (int)(x >> 32 != 0 ? clz((uint)(x >> 32)) : 32 + clz((uint)x));
}

static inline ulong tt_reverse_long(ulong x) {
  return ((ulong)reverse_bits((uint)x) << 32) | reverse_bits((uint)(x >> 32));
}

// Each of the selector's four lowest nibbles picks one of the eight bytes.
static inline uint tt_byte_perm(uint low, uint high, uint selector) {
  ulong bytes = ((ulong)high << 32) | low;
  uint picked = 0;
  for (int i = 0; i < 4; i++) picked |= ((uint)(bytes >> (8 * ((selector >> (4 * i)) & 7u))) & 0xffu) << (8 * i);
  return picked;
}

// As NVIDIA's: the lowest int for zero and NaN, and the highest for an infinity.
static inline int tt_ilogb(float x) {
  uint size = as_type<uint>(x) & 0x7fffffffu;
  if (size == 0 || size >= 0x7f800000u) return size == 0x7f800000u ? 0x7fffffff : -0x7fffffff - 1;
  return size >> 23 != 0 ? (int)(size >> 23) - 127 : -118 - (int)clz(size);
}

// Each of these three hides a value from Apple's optimiser, where it is known to go wrong.
static inline int tt_opaque(int x) {
  volatile int hidden = x;
  return hidden;
}

static inline uint tt_opaque_uint(uint x) {
  volatile uint hidden = x;
  return hidden;
}

static inline long tt_opaque_long(long x) {
  volatile long hidden = x;
  return hidden;
}

// An M4 has been seen to drop `fabs` before a logarithm (pytorch#145740), so the sign is cleared as an integer's bit.
static inline float tt_abs(float x) {
  return as_type<float>(as_type<uint>(x) & 0x7fffffffu);
}

// For a divisor that many elements share. Its reciprocal is worked out once, as two floats whose sum is right to 29
// bits, so a quotient that a float can hold comes out exact. Both have the same sign and neither is zero, which keeps
// the signs of zeros and infinities. The scale keeps them normal.
static inline float tt_divide_by_shared(float x, float y) {
  float scale = fabs(y) > 1e19f ? 1.0f / 4294967296.0f : fabs(y) < 1e-19f ? 4294967296.0f : 1.0f;
  float divisor = y * scale;
  float nearest = 1.0f / divisor;
  float high = as_type<float>(as_type<uint>(nearest) - (uint)(fma(-nearest, divisor, 1.0f) < 0.0f));
  float low = nearest * fmax(fma(-high, divisor, 1.0f), 1e-9f);
  return fma(x, high, x * low) * scale;
}

// `tl.sqrt` and every rsqrt are approximate on NVIDIA's GPUs too. Metal's quick ones are a few bits off at most.
static inline float tt_sqrt(float x) {
  return fast::sqrt(x);
}

// Without fast_functions:
static inline float tt_sqrt(float x) {
  return precise::sqrt(x);
}

static inline float tt_rsqrt(float x) {
  return fast::rsqrt(x);
}

// Without fast_functions:
static inline float tt_rsqrt(float x) {
  return precise::rsqrt(x);
}

// Near 1, only its absolute error is small. That is all that libdevice promises of its `fast_` logarithms.
static inline float tt_fast_log2(float x) {
  return fast::log2(x);
}

// Without fast_functions:
static inline float tt_fast_log2(float x) {
  return precise::log2(x);
}

// Metal's precise one is slow, and its quick one is NaN from 45 on. Near 0, where the difference would cancel, this is
// a polynomial that was fitted at Chebyshev's points, with an error of its own under 1e-8.
static inline float tt_tanh(float x) {
  float size = fabs(x), s = x * x;
  float p = fma(fma(fma(-0.00581114721f, s, 0.0207449272f), s, -0.0537766683f), s, 0.133319641f);
  float small = fma(fma(p, s, -0.33333306f) * s, size, size);
  float large = 1.0f - 2.0f / (precise::exp2(size * 2.88539008f) + 1.0f);
  return copysign(size < 0.625f ? small : large, x);
}

// Without fast_functions:
static inline float tt_tanh(float x) {
  return precise::tanh(x);
}

// The GPU would read a subnormal as zero, so these go by its bits. Zero counts as one.
static inline bool tt_is_subnormal(float x) {
  return (as_type<uint>(x) & 0x7f800000u) == 0;
}

// A subnormal times 2**64. It is its fraction times 2**-149, and the constant is 2**-85.
static inline float tt_lifted(float x) {
  float size = (float)(as_type<uint>(x) & 0x7fffffu) * as_type<float>(0x15000000u);
  return as_type<uint>(x) >> 31 ? -size : size;
}

// One factor of a product. A subnormal factor is lifted, and the other one is lowered as far.
static inline float tt_factor(float x, float other) {
  return (tt_is_subnormal(x) ? tt_lifted(x) : x) * (tt_is_subnormal(other) ? 1.0f / 18446744073709551616.0f : 1.0f);
}

// One side of a quotient. If either is subnormal, both are lifted.
static inline float tt_side(float x, float other) {
  return tt_is_subnormal(x) ? tt_lifted(x) : tt_is_subnormal(other) ? x * 18446744073709551616.0f : x;
}

static inline float tt_maximum(float a, float b) {
  return isnan(a) || isnan(b) ? NAN : fmax(a, b);
}

static inline float tt_minimum(float a, float b) {
  return isnan(a) || isnan(b) ? NAN : fmin(a, b);
}

// The ratio cancels the rounding of 1 + x.
static inline float tt_log1p(float x) {
  float u = 1.0f + x;
  return u == 1.0f || x == INFINITY ? x : precise::log(u) * (x / (u - 1.0f));
}

static inline float tt_expm1(float x) {
  if (!(fabs(x) < 0.5f)) return precise::exp(x) - 1.0f;
  float series = 1.0f;
  for (int n = 9; n > 1; n--) series = fma(series, x * (1.0f / (float)n), 1.0f);
  return x * series;
}

// The square's rounding error would be multiplied by the square itself, so it is put back.
static inline float tt_exp_square(float x, float sign) {
  float size = fmin(fabs(x), 16.0f);
  float square = size * size;
  return precise::exp(sign * square) * (1.0f + sign * fma(size, size, -square));
}

// Fitted at Chebyshev's points to erfcx / t, for x >= 0. The polynomial's own error is under 2e-8.
static inline float tt_erfcx_positive(float x) {
  float t = 1.0f / (1.0f + 0.5f * x);
  float u = 2.0f * t - 1.0f;
  float p = fma(-1.32739543e-06f, u, 4.21611972e-05f);
  p = fma(fma(fma(p, u, -3.29515395e-05f), u, -0.000299382712f), u, 0.000427020151f);
  p = fma(fma(fma(p, u, 0.00152915716f), u, -0.0032418549f), u, -0.0107516262f);
  p = fma(fma(fma(p, u, 0.0182213842f), u, 0.139735734f), u, 0.343580333f);
  return t * fma(p, u, 0.510791357f);
}

static inline float tt_erfcx(float x) {
  float mirrored = tt_erfcx_positive(fabs(x));
  return x < -9.5f ? INFINITY : x < 0.0f ? 2.0f * tt_exp_square(x, 1.0f) - mirrored : mirrored;
}

static inline float tt_erfc(float x) {
  float tail = tt_erfcx_positive(fabs(x)) * tt_exp_square(x, -1.0f);
  return x < 0.0f ? 2.0f - tail : tail;
}

// Taylor's series near 0, where the complement would cancel.
static inline float tt_erf(float x) {
  if (!(fabs(x) < 0.9f)) return copysign(1.0f - tt_erfc(fabs(x)), x);
  float s = x * x;
  float p = fma(fma(1.64621144e-06f, s, -1.49256504e-05f), s, 0.00012055333f);
  p = fma(fma(fma(p, s, -0.000854832702f), s, 0.00522397763f), s, -0.0268661706f);
  return x * fma(fma(fma(p, s, 0.112837917f), s, -0.376126389f), s, 1.12837917f);
}

// Newton's method, from a guess that has the right slope at 0 and the right growth near 1.
static inline float tt_erfinv(float x) {
  float y = tt_abs(x);
  if (!(y < 1.0f)) return y == 1.0f ? copysign(INFINITY, x) : NAN;
  if (y < 1e-4f) return 0.886226925f * x;
  float r = 0.886226925f * precise::sqrt(-tt_log1p(y) - tt_log1p(-y));
  for (int i = 0; i < 5; i++) {
    float near = (tt_erf(r) - y) * tt_exp_square(r, 1.0f);
    float far = precise::log((1.0f - y) / tt_erfc(r)) * tt_erfcx_positive(r);
    r -= 0.886226925f * (y < 0.5f ? near : far);
  }
  return copysign(r, x);
}

// Stirling's series, after stepping up to 4 or more. Below one half it reflects.
static inline float tt_lgamma(float x) {
  if (isinf(x) || (x <= 0.0f && x == floor(x))) return INFINITY;
  if (x == 1.0f || x == 2.0f) return 0.0f;
  float z = x < 0.5f ? 1.0f - x : x;
  float product = 1.0f;
  for (; z < 4.0f; z += 1.0f) product *= z;
  float w = 1.0f / (z * z);
  float series = fma(fma(fma(-1.0f / 1680.0f, w, 1.0f / 1260.0f), w, -1.0f / 360.0f), w, 1.0f / 12.0f) / z;
  float y = (z - 0.5f) * precise::log(z) - z + 0.918938533f + series - precise::log(product);
  return x < 0.5f ? 1.14472989f - precise::log(tt_abs(precise::sinpi(x))) - y : y;
}

// The sign is settled here, so that Metal's own is only asked about a base that is not negative.
static inline float tt_pow(float x, float y) {
  float size = precise::pow(tt_abs(x), y);
  if (y != floor(y)) return x < 0.0f && !isinf(x) ? NAN : size;
  return 0.5f * y != floor(0.5f * y) ? copysign(size, x) : size;
}

static inline float tt_cbrt(float x) {
  if (x == 0.0f || isinf(x)) return x;
  float r = copysign(precise::pow(tt_abs(x), 1.0f / 3.0f), x);
  return r - (r - x / (r * r)) / 3.0f;
}

static inline float tt_hypot(float a, float b) {
  if (isinf(a) || isinf(b)) return INFINITY;
  float large = tt_maximum(fabs(a), fabs(b));
  float ratio = fmin(fabs(a), fabs(b)) / large;
  return large == 0.0f ? 0.0f : large * precise::sqrt(fma(ratio, ratio, 1.0f));
}

// On the bits of a float of any width, of which `sign` is the highest. So it also steps through the subnormals.
static inline ulong tt_nextafter(ulong from, ulong to, ulong sign, ulong infinity) {
  ulong from_size = from & ~sign, to_size = to & ~sign;
  if (from_size > infinity) return from;
  if (to_size > infinity || from == to || (from_size | to_size) == 0) return to;
  if (from_size == 0) return (to & sign) | 1;
  return ((from ^ to) & sign) == 0 && to_size > from_size ? from + 1 : from - 1;
}

static inline long tt_shuffle_long(long x, ushort lanes) {
  ulong low = simd_shuffle_xor((uint)x, lanes);
  ulong high = simd_shuffle_xor((uint)((ulong)x >> 32), lanes);
  return (long)((high << 32) | low);
}

// Of two buffers, the one that an address is in: the later one that starts at or before it.
static inline device char* tt_holder(device char* a, device char* b, long address) {
  return (ulong)address - (ulong)a <= (ulong)address - (ulong)b ? a : b;
}

static inline device char* tt_locate(device char* buffer, long address) {
  return buffer + (address - (long)(ulong)buffer);
}

// Adds a record to the log, if there is room. A full log's count stops growing, or it would wrap to the start.
static inline void tt_report(device atomic_uint* log, uint number, uint3 program, uint element, uint words, ulong bits) {
  uint length = atomic_load_explicit(log + 1, memory_order_relaxed);
  if (atomic_load_explicit(log, memory_order_relaxed) > length) return;
  uint at = 3 + atomic_fetch_add_explicit(log, words, memory_order_relaxed);
  uint record[7] = {number, program.x, program.y, program.z, element, (uint)bits, (uint)(bits >> 32)};
  if (at >= length || length - at < words) return;
  for (uint i = 0; i < words; i++) atomic_store_explicit(log + at + i, record[i], memory_order_relaxed);
}
