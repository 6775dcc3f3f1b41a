#include "platform.h"

/* Euclid's algorithm on each pair, in 32 bits from where they fit, as that division is quicker. */
EXPORT int64_t onnx_array_gcd(const uint64_t *x, uint64_t *divisors, int64_t count, const uint64_t *y) {
    for (int64_t at = 0; at < count; at++) {
        uint64_t a = x[at], b = y[at];
        while (b) {
            uint64_t rest = (a | b) >> 32 ? a % b : (uint32_t)a % (uint32_t)b;
            a = b, b = rest;
        }
        divisors[at] = a;
    }
    return 0;
}
