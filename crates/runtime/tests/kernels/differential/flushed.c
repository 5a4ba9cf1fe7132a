/* The kernels are built to flush f32 denormals. The host flushes them by hand. */
#include "case.h"

#ifdef __AMDGCN__
#define F(x) (x)
#else
static f32 F(f32 x) { return __builtin_issubnormal(x) ? __builtin_copysignf(0, x) : x; }
#endif

CASE(add, f32, f32, F(F(a) + F(b)))
CASE(multiply, f32, f32, F(F(a) * F(b)))
CASE(fma, f32, f32, F(__builtin_fmaf(F(a), F(b), F(c))))
/* Division turns denormals on for a few instructions, and off again for the addition. */
CASE(divide, f32, f32, F(F(F(a) / F(b)) + F(c)))
CASE(sqrt, f32, f32, __builtin_sqrtf(F(a)))
CASE(compare, f32, u32, (F(a) < F(b)) + 2 * (F(a) == F(c)))
CASE(floor, f32, f32, __builtin_floorf(F(a)))
CASE(widen, f32, f64, F(a))
CASE(narrow, f64, f32, F((f32)a))
CASE(doubles_keep_theirs, f64, f64, a * b)
CASE(halves_keep_theirs, f16, f16, a * b)
