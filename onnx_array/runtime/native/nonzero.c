/* The positions of the true elements of a mask. */

#include <string.h>

#include "pool.h"

enum { CHUNKS = 64, SHORTEST_SPLIT = 1 << 16 };

typedef struct {
    const uint8_t *mask;
    int64_t *positions, length, chunks, starts[CHUNKS + 1];
} Selection;

static int64_t chunk_start(const Selection *selection, int64_t chunk) {
    return selection->length * chunk / selection->chunks;
}

/* Eight flags, each as a byte that is 0 or 1. */
static uint64_t flags_at(const uint8_t *mask) {
    uint64_t word, low_bits = 0x7F7F7F7F7F7F7F7F;
    memcpy(&word, mask, sizeof word);
    return ((word | ((word & low_bits) + low_bits)) & ~low_bits) >> 7;
}

static int64_t count_chunk(Selection *selection, int64_t chunk) {
    const uint8_t *mask = selection->mask;
    int64_t at = chunk_start(selection, chunk), end = chunk_start(selection, chunk + 1), count = 0;
    for (; at + 8 <= end; at += 8) /* the product has the sum of the bytes in its highest */
        count += (int64_t)(flags_at(mask + at) * 0x0101010101010101 >> 56);
    for (; at < end; at++)
        count += mask[at] != 0;
    selection->starts[chunk + 1] = count;
    return 0;
}

/* Every position is written, and kept only if it is true, as a branch on that would be mispredicted. */
#define KEEP_IF_TRUE(byte) (*next = at + byte, next += flags >> 8 * byte & 1)

static int64_t list_chunk(Selection *selection, int64_t chunk) {
    const uint8_t *mask = selection->mask;
    int64_t *next = selection->positions + selection->starts[chunk];
    int64_t *stop = selection->positions + selection->starts[chunk + 1];
    int64_t at = chunk_start(selection, chunk), end = chunk_start(selection, chunk + 1);
    for (; at + 8 <= end && next < stop; at += 8) {
        uint64_t flags = flags_at(mask + at);
        if (flags && stop - next >= 8) {
            KEEP_IF_TRUE(0), KEEP_IF_TRUE(1), KEEP_IF_TRUE(2), KEEP_IF_TRUE(3);
            KEEP_IF_TRUE(4), KEEP_IF_TRUE(5), KEEP_IF_TRUE(6), KEEP_IF_TRUE(7);
        } else {
            for (int64_t position = at; flags && next < stop; flags >>= 8)
                *next = position++, next += flags & 1;
        }
    }
    for (; at < end && next < stop; at++)
        *next = at, next += mask[at] != 0;
    return 0;
}

/* Write the positions of the `count` bytes that are not 0, and never more than that. */
EXPORT int64_t onnx_array_nonzero(const uint8_t *mask, int64_t length, int64_t *positions, int64_t count) {
    Selection selection = {mask, positions, length, 1, {0, count}};
    if (length >= SHORTEST_SPLIT && allowed_threads() > 1) {
        selection.chunks = CHUNKS;
        share_items((Item)count_chunk, &selection, CHUNKS, length / 4);
        for (int64_t chunk = 1; chunk <= CHUNKS; chunk++)
            selection.starts[chunk] = smaller(selection.starts[chunk - 1] + selection.starts[chunk], count);
    }
    return share_items((Item)list_chunk, &selection, selection.chunks, length / 4 + 4 * count);
}
