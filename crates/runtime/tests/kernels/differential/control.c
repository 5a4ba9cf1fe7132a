#include "case.h"

#define FUNCTION static __attribute__((noinline))

static u32 greatest_divisor(u32 a, u32 b) {
    while (b) {
        u32 rest = a % b;
        a = b, b = rest;
    }
    return a;
}
CASE(divergent_loop, u32, u32, greatest_divisor(a, b))

static u32 early_exits(u32 a, u32 b, u32 sum) {
    for (u32 i = 0; i < (a & 7); i++) {
        for (u32 j = i; j < (b & 7); j++) {
            if ((sum + j) % 5 == 0)
                continue;
            if ((sum ^ i) % 11 == 0)
                break;
            if (sum % 31 == 7)
                return ~sum;
            sum = sum * 33 + j;
        }
        sum ^= i;
    }
    return sum;
}
CASE(nested_loops, u32, u32, early_exits(a, b, c))

static u32 choose(u32 a, u32 b, u32 c) {
    switch (a % 9) {
    case 0: b += c; /* falls through */
    case 1: return b * 3;
    case 2: return c ? b / c : 1;
    case 5: if (b & 1) break; /* falls through */
    case 7: return b ^ c;
    }
    return c;
}
CASE(switch, u32, u32, choose(a, b, c))

static u32 two_entries(u32 a, u32 b) {
    u32 count = b & 15;
    if (a & 1)
        goto middle;
    do {
        a = a * 5 + 1;
    middle:
        a ^= a >> 3;
    } while (count--);
    return a;
}
CASE(irreducible_loop, u32, u32, two_entries(a, b))

/* Small arrays stay in registers; large ones go to scratch. */
#define SORTED(T, count)                                                  \
    static T sorted_##T##_##count(u64 seed, u32 pick) {                   \
        T values[count];                                                  \
        for (u32 i = 0; i < count; i++) {                                 \
            T value = (seed = seed * 6364136223846793005 + 1) >> 20;      \
            u32 at = i;                                                   \
            for (; at > 0 && values[at - 1] > value; at--)                \
                values[at] = values[at - 1];                              \
            values[at] = value;                                           \
        }                                                                 \
        return values[pick % count];                                      \
    }                                                                     \
    CASE(array_of_##count##_##T, u64, T, sorted_##T##_##count(a, b))
SORTED(u32, 4) SORTED(u32, 12) SORTED(i8, 19) SORTED(i16, 18) SORTED(u64, 17)

static const u16 PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};
static const char *const WORDS[] = {"zero", "unit", "pair"};
CASE(constant_table, u32, u32, PRIMES[a % 11])
CASE(relocated_table, u32, u32, WORDS[a % 3][b % 5])

FUNCTION u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) * 3 + fibonacci(n - 2); }
CASE(recursion, u32, u32, fibonacci(a % 7))

FUNCTION u32 walk(const u32 *above, u32 depth) {
    u32 here[3] = {above[depth % 3] * 7, above[0] + depth, ~above[2]};
    return depth ? walk(here, depth - 1) + here[depth % 3] : here[1];
}
CASE(pointers_into_callers, u32, u32, walk((u32[]){a, b, c}, b % 12))

FUNCTION u64 twice(u64 x) { return 2 * x; }
FUNCTION u64 square(u64 x) { return x * x; }
FUNCTION u64 halve(u64 x) { return x / 2; }
static u64 (*const FUNCTIONS[])(u64) = {twice, square, halve};
CASE(function_pointers, u64, u64, FUNCTIONS[b % 3](a) + c)

typedef struct { u32 words[37]; } Large;
FUNCTION Large stir(Large large, u32 by) {
    large.words[by % 37] += large.words[by % 5] + by;
    return large;
}
CASE(structures_by_value, u32, u32, stir(stir((Large){{a, b, c}}, a), b).words[a % 37])

/* Neighbouring lanes point into different address spaces. */
typedef struct __attribute__((packed)) { u8 byte; u32 word; i16 half; u8 last; } Unaligned;
FUNCTION void fill(Unaligned *p, u32 a, u32 b) { *p = (Unaligned){a, b, a >> 8, 1}; }
FUNCTION u64 sum(const Unaligned *p) { return p->byte + 3 * (u64)p->word + p->half + p->last; }
CASE(flat_pointers, u32, u64, ({
    Unaligned own, *p = c % 3 == 0 ? global : c % 3 == 1 ? shared : &own;
    fill(p, a, b);
    sum(p);
}))
CASE(unaligned_lds, u64, u32, ({ *(volatile u64 *)shared = a; ((volatile Unaligned *)shared)->word; }))
CASE(unaligned_global, u64, u32, ({ *(volatile u64 *)global = a; ((volatile Unaligned *)global)->word; }))
