#include "case.h"

#define BITS(T) (8 * sizeof(T))
#define COUNT(T) (b & (BITS(T) - 1))
/* Neither 0 nor -1, which overflows the least signed number. */
#define DIVISOR(T) (b == 0 || b == (T)-1 ? (T)3 : b)

#define ANY(T)                                                                        \
    CASE(add_##T, T, T, a + b - c)                                                    \
    CASE(multiply_##T, T, T, a * b + c)                                               \
    CASE(divide_##T, T, T, a / DIVISOR(T))                                            \
    CASE(remainder_##T, T, T, a % DIVISOR(T))                                         \
    CASE(by_constants_##T, T, T, a / 7 + b % 10 + c / 16)                             \
    CASE(shift_right_##T, T, T, a >> COUNT(T))                                        \
    CASE(field_##T, T, T, (T)((u64)a << 3) >> 5)                                      \
    CASE(saturating_add_##T, T, T, __builtin_elementwise_add_sat(a, b))               \
    CASE(saturating_sub_##T, T, T, __builtin_elementwise_sub_sat(a, b))               \
    CASE(overflows_##T, T, u32,                                                       \
         __builtin_add_overflow(a, b, &c) + 2 * __builtin_sub_overflow(a, b, &c) +    \
             4 * __builtin_mul_overflow(a, b, &c))                                    \
    CASE(compare_##T, T, u32, (a < b) + 2 * (a <= c) + 4 * (a == b) + 8 * (b > c))    \
    CASE(select_##T, T, T, a >= b && b != c ? a : c)                                  \
    CASE(clamp_##T, T, T, __builtin_elementwise_min(__builtin_elementwise_max(a, b), c)) \
    CASE(clamp_to_constants_##T, T, T, a < 5 ? 5 : a > 99 ? 99 : a)                   \
    CASE(distance_##T, T, T, (a > b ? a - b : b - a) + c)                             \
    CASE(widen_##T, T, i64, (i64)a * (i64)b)

#define UNSIGNED(T, width)                                                            \
    CASE(shift_left_##T, T, T, a << COUNT(T))                                         \
    CASE(rotate_##T, T, T, __builtin_rotateleft##width(a, b))                         \
    CASE(logic_##T, T, T, ((a & b) | (~a & c)) ^ ~(b | c))                            \
    CASE(mask_##T, T, T, (a >> (c & 7)) & (((T)1 << COUNT(T)) - 1))                   \
    CASE(reverse_##T, T, T, __builtin_bitreverse##width(a))                           \
    CASE(count_bits_##T, T, u32,                                                      \
         __builtin_popcountg(a) + 256 * __builtin_clzg(a, width) + 65536 * __builtin_ctzg(a, width))

ANY(i8) ANY(u8) ANY(i16) ANY(u16) ANY(i32) ANY(u32) ANY(i64) ANY(u64)
UNSIGNED(u8, 8) UNSIGNED(u16, 16) UNSIGNED(u32, 32) UNSIGNED(u64, 64)

CASE(swap_bytes_u32, u32, u32, __builtin_bswap32(a))
CASE(swap_bytes_u64, u64, u64, __builtin_bswap64(a))
CASE(gather_bytes, u32, u32, (a & 0xff00) << 16 | (b >> 24) << 8 | (c >> 8 & 0xff))
CASE(absolute_i32, i32, i32, __builtin_elementwise_abs(a))
CASE(absolute_i64, i64, i64, __builtin_elementwise_abs(a))
/* Kept apart, because Clang 22 drops the masks when it adds these two products. */
CASE(multiply_i24, i32, i64, (i64)(a >> 8) * (b >> 8))
CASE(multiply_u24, u32, u64, (u64)(a & 0xffffff) * (b & 0xffffff))
CASE(divide_24, u32, u32, (a >> 10) / (b >> 12 | 1))
CASE(multiply_high_u64, u64, u64, (unsigned __int128)a * b >> 64)
CASE(multiply_high_i64, i64, i64, ((__int128)a * b + c) >> 64)
CASE(shift_128, u64, u64, ((unsigned __int128)a << 64 | b) >> (c & 127))
