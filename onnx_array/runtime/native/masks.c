/* The elements that a mask selects, or their positions. A byte of the mask is true unless it is 0. */

#include <string.h>

#include "pool.h"

enum { CHUNKS = 64, SHORTEST_SPLIT = 1 << 16, POSITIONS = 0 };
static const uint64_t ALL_TRUE = 0x0101010101010101;

typedef struct {
    const uint8_t *mask;
    const char *source;
    char *target;
    int64_t size; /* of an element in bytes, or POSITIONS */
    int64_t length, chunks, starts[CHUNKS + 1];
} Selection;

static int64_t chunk_start(const Selection *selection, int64_t chunk) {
    return selection->length * chunk / selection->chunks;
}

/* Eight flags, each as a byte that is 0 or 1. */
static uint64_t flags_at(const uint8_t *mask) {
    uint64_t word, low_bits = 0x7F * ALL_TRUE;
    memcpy(&word, mask, sizeof word);
    return ((word | ((word & low_bits) + low_bits)) & ~low_bits) >> 7;
}

static int64_t count_chunk(Selection *selection, int64_t chunk) {
    const uint8_t *mask = selection->mask;
    int64_t at = chunk_start(selection, chunk), end = chunk_start(selection, chunk + 1), count = 0;
    for (; at + 8 <= end; at += 8) /* the product has the sum of the bytes in its highest */
        count += (int64_t)(flags_at(mask + at) * ALL_TRUE >> 56);
    for (; at < end; at++)
        count += mask[at] != 0;
    selection->starts[chunk + 1] = count;
    return 0;
}

static ALWAYS_INLINE void put(size_t size, char *target, int64_t place, const char *source, int64_t at) {
    if (size == POSITIONS)
        ((int64_t *)target)[place] = at;
    else
        memcpy(target + place * size, source + at * size, size);
}

/* Every element is written, and kept only if it is selected, as a branch on that would be mispredicted. */
#define KEEP_IF_TRUE(byte) (put(size, target, next, source, at + byte), next += flags >> 8 * byte & 1)

static ALWAYS_INLINE int64_t copy_selected(size_t size, const Selection *selection, int64_t chunk) {
    const uint8_t *mask = selection->mask;
    const char *source = selection->source;
    char *target = selection->target;
    int64_t next = selection->starts[chunk], stop = selection->starts[chunk + 1];
    int64_t at = chunk_start(selection, chunk), end = chunk_start(selection, chunk + 1);
    for (; at + 8 <= end && next < stop; at += 8) {
        uint64_t flags = flags_at(mask + at);
        if (!flags || stop - next < 8) {
            for (int64_t position = at; flags && next < stop; flags >>= 8)
                put(size, target, next, source, position++), next += flags & 1;
        } else if (flags == ALL_TRUE && size != POSITIONS) {
            memcpy(target + next * size, source + at * size, 8 * size);
            next += 8;
        } else {
            KEEP_IF_TRUE(0), KEEP_IF_TRUE(1), KEEP_IF_TRUE(2), KEEP_IF_TRUE(3);
            KEEP_IF_TRUE(4), KEEP_IF_TRUE(5), KEEP_IF_TRUE(6), KEEP_IF_TRUE(7);
        }
    }
    for (; at < end && next < stop; at++)
        put(size, target, next, source, at), next += mask[at] != 0;
    return 0;
}

static int64_t copy_long_elements(const Selection *selection, int64_t chunk) {
    int64_t next = selection->starts[chunk], end = chunk_start(selection, chunk + 1);
    for (int64_t at = chunk_start(selection, chunk); at < end && next < selection->starts[chunk + 1]; at++)
        if (selection->mask[at])
            put((size_t)selection->size, selection->target, next++, selection->source, at);
    return 0;
}

static int64_t copy_chunk(const Selection *selection, int64_t chunk) {
    switch (selection->size) {
    case POSITIONS: return copy_selected(POSITIONS, selection, chunk);
    case 1: return copy_selected(1, selection, chunk);
    case 2: return copy_selected(2, selection, chunk);
    case 4: return copy_selected(4, selection, chunk);
    case 8: return copy_selected(8, selection, chunk);
    case 16: return copy_selected(16, selection, chunk);
    default: return copy_long_elements(selection, chunk);
    }
}

static int64_t select_all(Selection selection, int64_t count) {
    int64_t work = selection.length / 4 + count * (3 + selection.size / 4);
    selection.chunks = 1, selection.starts[1] = count;
    if ((selection.length >= SHORTEST_SPLIT || work >= WORK_WORTH_THREADS) && allowed_threads() > 1) {
        selection.chunks = CHUNKS;
        share_items((Item)count_chunk, &selection, CHUNKS, selection.length / 4);
        for (int64_t chunk = 1; chunk <= CHUNKS; chunk++)
            selection.starts[chunk] = smaller(selection.starts[chunk - 1] + selection.starts[chunk], count);
    }
    return share_items((Item)copy_chunk, &selection, selection.chunks, work);
}

/* Both write the `count` that are selected, and never more than that. */

EXPORT int64_t onnx_array_nonzero(const uint8_t *mask, int64_t length, char *positions, int64_t count) {
    return select_all((Selection){mask, NULL, positions, POSITIONS, length}, count);
}

EXPORT int64_t onnx_array_compress(const uint8_t *mask, int64_t length, const char *source, int64_t size, char *target,
                                   int64_t count) {
    return size ? select_all((Selection){mask, source, target, size, length}, count) : 0;
}
