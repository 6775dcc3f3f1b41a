/* Elements of any real dtype as unsigned keys, whose order is that of NumPy's sorts. */

#ifndef ONNX_ARRAY_KEYS_H
#define ONNX_ARRAY_KEYS_H

#include <string.h>

#include "numpy_loops.h"

typedef uint64_t Key;

typedef struct {
    int kind, size;
} Type;

/* Return `function(type, ...)`, with a copy of it for each type, in which that is a constant. */
#define RETURN_FOR_TYPE(dtype, function, ...)                                   \
    switch (((dtype)->kind == 'b' ? 'u' : (dtype)->kind) * 16 + (dtype)->size) {\
    case 'u' * 16 + 1: return function((Type){'u', 1}, __VA_ARGS__);            \
    case 'u' * 16 + 2: return function((Type){'u', 2}, __VA_ARGS__);            \
    case 'u' * 16 + 4: return function((Type){'u', 4}, __VA_ARGS__);            \
    case 'u' * 16 + 8: return function((Type){'u', 8}, __VA_ARGS__);            \
    case 'i' * 16 + 1: return function((Type){'i', 1}, __VA_ARGS__);            \
    case 'i' * 16 + 2: return function((Type){'i', 2}, __VA_ARGS__);            \
    case 'i' * 16 + 4: return function((Type){'i', 4}, __VA_ARGS__);            \
    case 'i' * 16 + 8: return function((Type){'i', 8}, __VA_ARGS__);            \
    case 'f' * 16 + 4: return function((Type){'f', 4}, __VA_ARGS__);            \
    default: return function((Type){'f', 8}, __VA_ARGS__);                      \
    }

#define KEY_OF_NAN UINT64_MAX

static ALWAYS_INLINE Key sign_bit(Type type) { return (Key)1 << (8 * type.size - 1); }

/* Every platform that we run on is little-endian. */
static ALWAYS_INLINE uint64_t bits_at(Type type, const char *x, int64_t position) {
    uint64_t bits = 0;
    memcpy(&bits, x + position * type.size, (size_t)type.size);
    return bits;
}

static ALWAYS_INLINE void set_bits(Type type, char *x, int64_t position, uint64_t bits) {
    memcpy(x + position * type.size, &bits, (size_t)type.size);
}

/* Both zeros have the key `sign_bit`, and every NaN has the largest. */
static ALWAYS_INLINE Key key_at(Type type, const char *x, int64_t position) {
    uint64_t bits = bits_at(type, x, position), sign = sign_bit(type);
    if (type.kind != 'f')
        return type.kind == 'i' ? bits ^ sign : bits;
    uint64_t magnitude = bits & (sign - 1), infinity = type.size == 4 ? 0x7F800000 : (uint64_t)0x7FF << 52;
    uint64_t if_negative = 0 - (bits >> (8 * type.size - 1)), if_nan = 0 - (uint64_t)(magnitude > infinity);
    return (sign + ((magnitude ^ if_negative) - if_negative)) | if_nan;
}

static ALWAYS_INLINE int64_t count_below(Type type, const char *sorted, int64_t length, Key key) {
    int64_t low = 0;
    for (int64_t open = length + 1; open > 1; open -= open / 2)
        low += key_at(type, sorted, low + open / 2 - 1) < key ? open / 2 : 0;
    return low;
}

#endif
