/* AMD's device library against the host's long double functions. The bounds are OpenCL's, which
 * that library is written to meet. */
#include "case.h"

#ifdef __AMDGCN__
#define CALL(name, T, ...) __ocml_##name##_##T(__VA_ARGS__)
#else
#include <math.h>
#define CALL(name, T, ...) name##l(__VA_ARGS__)
static long double rsqrtl(long double x) { return 1 / sqrtl(x); }
#endif

#define ONE(name, T, ulps) T __ocml_##name##_##T(T); NEAR(name##_##T, T, T, ulps, CALL(name, T, a))
#define TWO(name, T, ulps) T __ocml_##name##_##T(T, T); NEAR(name##_##T, T, T, ulps, CALL(name, T, a, b))

#define FUNCTIONS(T)                                                                \
    ONE(exp, T, 3) ONE(exp2, T, 3) ONE(expm1, T, 3)                                 \
    ONE(log, T, 3) ONE(log2, T, 3) ONE(log10, T, 3) ONE(log1p, T, 2)                \
    ONE(sin, T, 4) ONE(cos, T, 4) ONE(tan, T, 5)                                    \
    ONE(asin, T, 4) ONE(acos, T, 4) ONE(atan, T, 5) TWO(atan2, T, 6)                \
    ONE(sinh, T, 4) ONE(cosh, T, 4) ONE(tanh, T, 5) ONE(asinh, T, 4)                \
    ONE(erf, T, 16) ONE(erfc, T, 16)                                                \
    ONE(rsqrt, T, 2) ONE(cbrt, T, 2) TWO(hypot, T, 4) TWO(pow, T, 16) TWO(fmod, T, 0)

FUNCTIONS(f32) FUNCTIONS(f64)
ONE(exp, f16, 2) ONE(log, f16, 2) ONE(sin, f16, 2) ONE(tanh, f16, 2) ONE(rsqrt, f16, 1)
