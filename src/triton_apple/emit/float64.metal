// IEEE 754 double precision on integers, as Metal has no double. A value is held as its 64 bits.
// Every result is the nearest one, with ties to even, and subnormals are kept. This file follows library.metal's rules.

static inline ulong tt_f64_abs(ulong x) {
  return x & 0x7ffffffffffffffful;
}

static inline ulong tt_f64_sign(ulong x) {
  return x & 0x8000000000000000ul;
}

static inline ulong tt_f64_negate(ulong x) {
  return x ^ 0x8000000000000000ul;
}

static inline ulong tt_f64_infinity() {
  return 0x7ff0000000000000ul;
}

static inline ulong tt_f64_nan() {
  return 0x7ff8000000000000ul;
}

static inline bool tt_f64_isnan(ulong x) {
  return tt_f64_abs(x) > tt_f64_infinity();
}

static inline bool tt_f64_isinf(ulong x) {
  return tt_f64_abs(x) == tt_f64_infinity();
}

static inline bool tt_f64_iszero(ulong x) {
  return tt_f64_abs(x) == 0;
}

static inline bool tt_f64_unordered(ulong a, ulong b) {
  return tt_f64_isnan(a) || tt_f64_isnan(b);
}

// An integer that orders as the value does. Both zeros give 0.
static inline long tt_f64_rank(ulong x) {
  return tt_f64_sign(x) ? -(long)tt_f64_abs(x) : (long)x;
}

static inline bool tt_f64_less(ulong a, ulong b) {
  return !tt_f64_unordered(a, b) && tt_f64_rank(a) < tt_f64_rank(b);
}

static inline bool tt_f64_equal(ulong a, ulong b) {
  return !tt_f64_unordered(a, b) && tt_f64_rank(a) == tt_f64_rank(b);
}

static inline ulong tt_f64_fmax(ulong a, ulong b) {
  return tt_f64_isnan(a) || tt_f64_less(a, b) ? b : a;
}

static inline ulong tt_f64_fmin(ulong a, ulong b) {
  return tt_f64_isnan(a) || tt_f64_less(b, a) ? b : a;
}

static inline ulong tt_f64_maximum(ulong a, ulong b) {
  return tt_f64_unordered(a, b) ? tt_f64_nan() : tt_f64_fmax(a, b);
}

static inline ulong tt_f64_minimum(ulong a, ulong b) {
  return tt_f64_unordered(a, b) ? tt_f64_nan() : tt_f64_fmin(a, b);
}

// How far a subnormal's fraction must move left for its highest bit to be bit 52. For any other value, 0.
static inline int tt_f64_lead(ulong x) {
  return max(tt_clz_long(tt_f64_abs(x)) - 11, 0);
}

// A finite value's size is its significand, times 2 to the power of its exponent. Unless it is 0, bit 52 is the highest.
static inline ulong tt_f64_significand(ulong x) {
  return tt_f64_iszero(x) ? 0 : ((x << tt_f64_lead(x)) & 0xffffffffffffful) | 0x10000000000000ul;
}

static inline int tt_f64_exponent(ulong x) {
  return max((int)(tt_f64_abs(x) >> 52), 1) - tt_f64_lead(x) - 1075;
}

// The lowest bit of the result is sticky: it is set if any bit that was shifted out was. Rounding needs no more.
static inline ulong tt_shift_sticky(ulong x, int count) {
  if (count > 63) return x != 0 ? 1 : 0;
  return (x >> count) | ((x >> count) << count != x ? 1 : 0);
}

// The bits of the float that is nearest to `significand` times 2 to the power of `exponent`, in any format.
static inline ulong tt_round(ulong significand, int exponent, int fraction_bits, int bias) {
  if (significand == 0) return 0;
  int highest = max(exponent + 63 - tt_clz_long(significand), 1 - bias);
  if (highest > bias) return (ulong)(2 * bias + 1) << fraction_bits;
  // Counts in quarters of the result's last place.
  int excess = highest - fraction_bits - 2 - exponent;
  ulong quarters = excess > 0 ? tt_shift_sticky(significand, excess) : significand << -excess;
  ulong kept = quarters >> 2;
  if ((quarters & 3) + (kept & 1) > 2) kept++;
  // The leading bit adds one to the exponent's field, and a carry out of the fraction adds another.
  return ((ulong)(highest + bias - 1) << fraction_bits) + kept;
}

static inline ulong tt_f64_pack(ulong sign, ulong significand, int exponent) {
  return sign | tt_round(significand, exponent, 52, 1023);
}

// Ten more bits below each significand keep a difference right to its last place.
static inline ulong tt_f64_add(ulong a, ulong b) {
  bool swaps = tt_f64_abs(a) < tt_f64_abs(b), subtracts = tt_f64_sign(a ^ b) != 0;
  ulong large = swaps ? b : a, small = swaps ? a : b;
  if (tt_f64_isnan(large) || (tt_f64_isinf(small) && subtracts)) return tt_f64_nan();
  if (tt_f64_isinf(large)) return large;
  int exponent = tt_f64_exponent(large);
  ulong term = tt_shift_sticky(tt_f64_significand(small) << 10, exponent - tt_f64_exponent(small));
  ulong sum = (tt_f64_significand(large) << 10) + (subtracts ? 0 - term : term);
  return sum == 0 ? tt_f64_sign(a & b) : tt_f64_pack(tt_f64_sign(large), sum, exponent - 10);
}

static inline ulong tt_f64_subtract(ulong a, ulong b) {
  return tt_f64_add(a, tt_f64_negate(b));
}

static inline ulong tt_f64_multiply(ulong a, ulong b) {
  ulong sign = tt_f64_sign(a ^ b);
  if (tt_f64_unordered(a, b)) return tt_f64_nan();
  if (tt_f64_isinf(a) || tt_f64_isinf(b))
    return tt_f64_iszero(a) || tt_f64_iszero(b) ? tt_f64_nan() : sign | tt_f64_infinity();
  ulong left = tt_f64_significand(a) << 11, right = tt_f64_significand(b) << 11;
  ulong high = tt_mulhi_long(left, right) | (left * right != 0 ? 1 : 0);
  return tt_f64_pack(sign, high, tt_f64_exponent(a) + tt_f64_exponent(b) - 2 * 11 + 64);
}

// Long division, to two bits more than the result has.
static inline ulong tt_f64_divide(ulong a, ulong b) {
  ulong sign = tt_f64_sign(a ^ b);
  if (tt_f64_unordered(a, b) || (tt_f64_isinf(a) && tt_f64_isinf(b)) || tt_f64_iszero(a | b)) return tt_f64_nan();
  if (tt_f64_isinf(a) || tt_f64_iszero(b)) return sign | tt_f64_infinity();
  if (tt_f64_isinf(b)) return sign;
  ulong remainder = tt_f64_significand(a), divisor = tt_f64_significand(b), quotient = 0;
  for (int i = 0; i < 56; i++) {
    bool fits = remainder >= divisor;
    quotient = (quotient << 1) | (fits ? 1 : 0);
    remainder = (fits ? remainder - divisor : remainder) << 1;
  }
  return tt_f64_pack(sign, quotient | (remainder != 0 ? 1 : 0), tt_f64_exponent(a) - tt_f64_exponent(b) - 55);
}

// The same division, for as many bits as the quotient has before its point. It has the sign of `a`, as in C.
static inline ulong tt_f64_fmod(ulong a, ulong b) {
  if (tt_f64_unordered(a, b) || tt_f64_isinf(a) || tt_f64_iszero(b)) return tt_f64_nan();
  if (tt_f64_abs(a) < tt_f64_abs(b)) return a;
  ulong remainder = tt_f64_significand(a), divisor = tt_f64_significand(b);
  for (int i = tt_f64_exponent(a) - tt_f64_exponent(b); i >= 0; i--)
    remainder = (remainder >= divisor ? remainder - divisor : remainder) << 1;
  return tt_f64_pack(tt_f64_sign(a), remainder, tt_f64_exponent(b) - 1);
}

// One bit of the root for every two of the operand: the significand's 27 pairs, and then 28 pairs of zeros.
static inline ulong tt_f64_sqrt(ulong x) {
  if (tt_f64_iszero(x) || x == tt_f64_infinity()) return x;
  if (tt_f64_isnan(x) || tt_f64_sign(x)) return tt_f64_nan();
  int odd = tt_f64_exponent(x) & 1;
  ulong pairs = tt_f64_significand(x) << (10 + odd), remainder = 0, root = 0;
  for (int i = 0; i < 55; i++) {
    remainder = (remainder << 2) | (pairs >> 62);
    pairs <<= 2;
    ulong trial = (root << 2) | 1;
    bool fits = remainder >= trial;
    if (fits) remainder -= trial;
    root = (root << 1) | (fits ? 1 : 0);
  }
  return tt_f64_pack(0, root | (remainder != 0 ? 1 : 0), (tt_f64_exponent(x) - odd) / 2 - 28);
}

static inline ulong tt_f64_trunc(ulong x) {
  int bits_after_point = -tt_f64_exponent(x);
  if (bits_after_point <= 0) return x;
  return bits_after_point > 52 ? tt_f64_sign(x) : (x >> bits_after_point) << bits_after_point;
}

static inline ulong tt_f64_floor(ulong x) {
  ulong whole = tt_f64_trunc(x), minus_one = 0xbff0000000000000ul;
  return whole != x && tt_f64_sign(x) ? tt_f64_add(whole, minus_one) : whole;
}

static inline ulong tt_f64_ceil(ulong x) {
  return tt_f64_negate(tt_f64_floor(tt_f64_negate(x)));
}

// Beside 2**52 there is no room for a fraction, so adding that rounds it away.
static inline ulong tt_f64_rint(ulong x) {
  ulong size = tt_f64_abs(x), large = 0x4330000000000000ul;
  return size >= large ? x : tt_f64_sign(x) | tt_f64_subtract(tt_f64_add(size, large), large);
}

static inline ulong tt_f64_from_ulong(ulong x) {
  return tt_f64_pack(0, x, 0);
}

static inline ulong tt_f64_from_long(long x) {
  return tt_f64_pack(tt_f64_sign((ulong)x), x < 0 ? 0 - (ulong)x : (ulong)x, 0);
}

// As from a float, these two saturate, and turn NaN into 0.
static inline ulong tt_f64_to_ulong(ulong x) {
  int exponent = tt_f64_exponent(x);
  if (tt_f64_isnan(x) || tt_f64_sign(x) || exponent < -52) return 0;
  if (exponent > 11) return 0xfffffffffffffffful;
  return exponent < 0 ? tt_f64_significand(x) >> -exponent : tt_f64_significand(x) << exponent;
}

static inline long tt_f64_to_long(ulong x, long lowest, long highest) {
  ulong size = tt_f64_to_ulong(tt_f64_abs(x));
  if (tt_f64_sign(x)) return size > 0 - (ulong)lowest ? lowest : (long)(0 - size);
  return size > (ulong)highest ? highest : (long)size;
}

static inline ulong tt_f64_from_float(float x) {
  uint bits = as_type<uint>(x), fraction = bits & 0x7fffffu;
  int exponent = (int)((bits >> 23) & 0xffu);
  ulong sign = (ulong)(bits >> 31) << 63;
  if (exponent == 0xff) return sign | (fraction != 0 ? tt_f64_nan() : tt_f64_infinity());
  return tt_f64_pack(sign, exponent == 0 ? fraction : fraction | 0x800000u, max(exponent, 1) - 150);
}

static inline float tt_f64_to_float(ulong x) {
  uint size = tt_f64_isnan(x) ? 0x7fc00000u : (uint)tt_round(tt_f64_significand(x), tt_f64_exponent(x), 23, 127);
  return as_type<float>((uint)(tt_f64_sign(x) >> 32) | size);
}

static inline float tt_f64_to_float_toward_zero(ulong x) {
  float nearest = tt_f64_to_float(x);
  bool overshot = !tt_f64_isnan(x) && tt_f64_abs(tt_f64_from_float(nearest)) > tt_f64_abs(x);
  return as_type<float>(as_type<uint>(nearest) - (overshot ? 1u : 0u));
}

// An inexact result gets a sticky last bit. So rounding it again, to a narrower type, gives what rounding once would.
static inline float tt_f64_to_float_sticky(ulong x) {
  float truncated = tt_f64_to_float_toward_zero(x);
  return as_type<float>(as_type<uint>(truncated) | (tt_f64_from_float(truncated) != x ? 1u : 0u));
}
