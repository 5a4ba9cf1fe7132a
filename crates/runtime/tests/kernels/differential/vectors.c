#include "case.h"

#define VECTOR(T, count) typedef T T##x##count __attribute__((ext_vector_type(count)));
VECTOR(u8, 4) VECTOR(i8, 4) VECTOR(i8, 8) VECTOR(u16, 2) VECTOR(i16, 2) VECTOR(i16, 4)
VECTOR(f16, 2) VECTOR(f16, 4) VECTOR(bf16, 2) VECTOR(f32, 2)

#define INTEGERS(T)                                                             \
    CASE(multiply_add_##T, T, T, a * b + c)                                     \
    CASE(subtract_swapped_##T, T, T, ({ a.xy = a.yx; a - b; }))                 \
    CASE(constants_##T, T, T, (a + (T)5) * (T)-3 - b.x)                         \
    CASE(shift_##T, T, T, (a << (b & (T)7)) ^ (c >> (b & (T)7)))                \
    CASE(saturate_##T, T, T, __builtin_elementwise_sub_sat(__builtin_elementwise_add_sat(a, b), c)) \
    CASE(clamp_##T, T, T, __builtin_elementwise_min(__builtin_elementwise_max(a, b), c)) \
    CASE(compare_##T, T, T, (T)(a < b) & c)

#define FLOATS(T)                                                               \
    CASE(add_##T, T, T, a - b.x)                                                \
    CASE(multiply_swapped_##T, T, T, ({ a.xy = a.yx; a * -b; }))                \
    CASE(constants_##T, T, T, a * (T)2)                                         \
    CASE(divide_##T, T, T, a / b)

INTEGERS(u8x4) INTEGERS(i8x8) INTEGERS(u16x2) INTEGERS(i16x4)
FLOATS(f16x2) FLOATS(f16x4) FLOATS(f32x2)

#define CONVERT(T, R) CASE(T##_to_##R, T, R, __builtin_convertvector(a, R))
CONVERT(f32x2, f16x2) CONVERT(f16x2, f32x2) CONVERT(f32x2, bf16x2) CONVERT(bf16x2, f32x2)
CONVERT(i16x2, f16x2) CONVERT(u8x4, f16x4) CONVERT(i16x4, i8x4) CONVERT(i8x4, i16x4)

CASE(fma_f32x2, f32x2, f32x2, __builtin_elementwise_fma(a, b.yx, -c))
CASE(maximum_f16x2, f16x2, f16x2, __builtin_elementwise_maximum(a, b))
CASE(shuffle, i8x8, i8x8, __builtin_shufflevector(a, b, 9, 0, 15, 3, 3, 12, 6, 8))
CASE(index, i8x8, i8, a[b.x & 7])
CASE(dot, i8x4, i32, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + c.x)
