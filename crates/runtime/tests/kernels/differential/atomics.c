/* Each work-item has a cell of its own, which starts as a. Contention is tested with whole programs. */
#include "case.h"

/* Mixes what an operation returned with what it left. */
#define ON(cell, T, operation) ({ T *p = cell; *p = a; T old = operation; (T)(old - *(volatile T *)p * 2); })

#define EVERYWHERE(name, T, operation)                   \
    CASE(name##_##T##_global, T, T, ON(global, T, operation)) \
    CASE(name##_##T##_lds, T, T, ON(shared, T, operation))    \
    CASE(name##_##T##_flat, T, T, ON(c > b ? global : shared, T, operation))

#define FETCH(name, T) EVERYWHERE(name, T, __atomic_fetch_##name(p, b, __ATOMIC_RELAXED))
#define COMPARE(T) \
    EVERYWHERE(compare, T, ({ T seen = b & 1 ? a : c; __atomic_compare_exchange_n(p, &seen, b, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) + seen; }))

#define UNSIGNED(T)                                                                         \
    FETCH(add, T) FETCH(sub, T) FETCH(and, T) FETCH(or, T) FETCH(xor, T) FETCH(min, T) FETCH(max, T) \
    EVERYWHERE(exchange, T, __atomic_exchange_n(p, b, __ATOMIC_ACQ_REL)) COMPARE(T)

UNSIGNED(u32) UNSIGNED(u64)
FETCH(min, i32) FETCH(max, i32) FETCH(min, i64) FETCH(max, i64)
FETCH(add, f32) FETCH(add, f64)
/* These become loops around a compare-and-swap. */
FETCH(nand, u32) FETCH(add, u8) FETCH(max, i16)
