#include "case.h"

/* Casts of floats that the integer cannot hold are undefined. */
#define TO_INTEGER(T, I, least, limit) CASE(T##_to_##I, T, I, (f64)a >= least && (f64)a < limit ? (I)a : 7)
#define CONVERT(T, R) CASE(T##_to_##R, T, R, (R)a)

#define ARITHMETIC(T)                                                                         \
    CASE(add_##T, T, T, a + b)                                                                \
    CASE(subtract_##T, T, T, __builtin_elementwise_abs(a) - b)                                \
    CASE(multiply_##T, T, T, -a * b)                                                          \
    CASE(divide_##T, T, T, a / b)                                                             \
    CASE(compare_##T, T, u32,                                                                 \
         (a < b) + 2 * !(a <= c) + 4 * (a == b) + 8 * (b != c) + 16 * __builtin_isunordered(a, c)) \
    CASE(select_##T, T, T, a > b ? c : -a)                                                    \
    TO_INTEGER(T, i16, -0x1p15, 0x1p15)                                                       \
    TO_INTEGER(T, i32, -0x1p31, 0x1p31)                                                       \
    TO_INTEGER(T, u32, 0, 0x1p32)                                                             \
    TO_INTEGER(T, i64, -0x1p63, 0x1p63)                                                       \
    TO_INTEGER(T, u64, 0, 0x1p64)                                                             \
    CONVERT(i8, T)                                                                            \
    CONVERT(u16, T)

#define IEEE(T)                                                                               \
    ARITHMETIC(T)                                                                             \
    CASE(fma_##T, T, T, FMA_##T(a, b, c))                                                     \
    CASE(reciprocal_##T, T, T, (T)3 / a)                                                      \
    CASE(sqrt_##T, T, T, __builtin_elementwise_sqrt(a))                                       \
    CASE(minimum_##T, T, T, __builtin_elementwise_minimum(a, b))                              \
    CASE(maximum_##T, T, T, __builtin_elementwise_maximum(__builtin_elementwise_maximum(a, b), c)) \
    CASE(minimum_number_##T, T, T, __builtin_elementwise_minimumnum(a, b))                    \
    CASE(copy_sign_##T, T, T, __builtin_elementwise_copysign(a, b))                           \
    CASE(floor_##T, T, T, __builtin_elementwise_floor(a))                                     \
    CASE(ceil_##T, T, T, __builtin_elementwise_ceil(a))                                       \
    CASE(trunc_##T, T, T, __builtin_elementwise_trunc(a))                                     \
    CASE(rint_##T, T, T, __builtin_elementwise_rint(a))                                       \
    CASE(round_##T, T, T, __builtin_elementwise_round(a))                                     \
    CASE(classify_##T, T, u32, __builtin_fpclassify(0, 1, 2, 3, 4, a))                        \
    CONVERT(i32, T)                                                                           \
    CONVERT(u32, T)                                                                           \
    CONVERT(i64, T)                                                                           \
    CONVERT(u64, T)

#define FMA_f32 __builtin_fmaf
#define FMA_f64 __builtin_fma
#ifdef __AMDGCN__
#define FMA_f16 __builtin_fmaf16
#else
#define FMA_f16(a, b, c) (f16)((f64)a * b + c)
#endif

IEEE(f16) IEEE(f32) IEEE(f64) ARITHMETIC(bf16)

CONVERT(f16, f32) CONVERT(f16, f64) CONVERT(bf16, f32) CONVERT(bf16, f64)
CONVERT(f32, f16) CONVERT(f32, bf16) CONVERT(f32, f64)
CONVERT(f64, f16) CONVERT(f64, bf16) CONVERT(f64, f32)

CASE(mixed_fma, f16, f32, __builtin_fmaf(a, b, c))
CASE(scale_f32, f32, f32, __builtin_ldexpf(a, (i8)__builtin_bit_cast(u32, b)))
CASE(scale_f64, f64, f64, __builtin_ldexp(a, (i16)__builtin_bit_cast(u64, b) >> 4))
CASE(mantissa_f32, f32, f32, __builtin_frexpf(a, &(int){0}))
CASE(mantissa_f64, f64, f64, __builtin_frexp(a, &(int){0}))
