/* Finding elements: in a sorted table, the extreme of a row, and the true ones of a mask. */

#include "keys.h"
#include "pool.h"

enum { INTERLEAVED = 16, CHUNKS = 64, SHORTEST_SPLIT = 1 << 16 };

/* Several searches step together, so that they wait for memory at the same time. */
static ALWAYS_INLINE int64_t search(Type type, const char *table, int64_t length, const char *values, int64_t *places,
                                    int64_t count, int64_t from_right) {
    for (int64_t first = 0; first < count; first += INTERLEAVED) {
        int64_t lows[INTERLEAVED] = {0}, used = smaller(INTERLEAVED, count - first);
        Key keys[INTERLEAVED];
        for (int64_t lane = 0; lane < used; lane++)
            keys[lane] = key_at(type, values, first + lane) + (Key)from_right;
        for (int64_t open = length + 1; open > 1; open -= open / 2)
            for (int64_t lane = 0, half = open / 2; lane < used; lane++)
                lows[lane] += half & -(int64_t)(key_at(type, table, lows[lane] + half - 1) < keys[lane]);
        for (int64_t lane = 0; lane < used; lane++) /* the largest key has wrapped to 0 */
            places[first + lane] = from_right && !keys[lane] ? length : lows[lane];
    }
    return 0;
}

/* For each value, how many elements of the table are less, or with `from_right` are not greater. */
EXPORT int64_t onnx_array_searchsorted(const Dtype *dtype, const char *table, int64_t length, const char *values,
                                       int64_t *places, int64_t count, int64_t from_right) {
    RETURN_FOR_TYPE(dtype, search, table, length, values, places, count, from_right)
}

typedef struct {
    const Dtype *dtype;
    const char *x;
    int64_t length, largest, positions[CHUNKS];
    uint64_t winners[CHUNKS];
} Contest;

static int64_t find_in_chunk(Contest *contest, int64_t chunk) {
    int64_t size = contest->dtype->size, begin = contest->length * chunk / CHUNKS, position = 0;
    int64_t count = contest->length * (chunk + 1) / CHUNKS - begin;
    contest->dtype->find_extreme[contest->largest](contest->x + begin * size, count, &position, NULL);
    contest->positions[chunk] = position += begin;
    memcpy((char *)contest->winners + chunk * size, contest->x + position * size, (size_t)size);
    return 0;
}

/* For each row, the position of its first NaN, or else of its first smallest or largest element. */
EXPORT int64_t onnx_array_extreme(const Dtype *dtype, const char *x, int64_t *positions, int64_t rows, int64_t length,
                                  int64_t largest) {
    for (; rows--; x += length * dtype->size, positions++) {
        *positions = 0;
        if (length * dtype->size >= 8 * SHORTEST_SPLIT && dtype->kind != 'b' && allowed_threads() > 1) {
            Contest contest = {dtype, x, length, largest};
            share_items((Item)find_in_chunk, &contest, CHUNKS, length * dtype->size / 4);
            dtype->find_extreme[largest](contest.winners, CHUNKS, positions, NULL);
            *positions = contest.positions[*positions];
        } else if (length) {
            dtype->find_extreme[largest](x, length, positions, NULL);
        }
    }
    return 0;
}

typedef struct {
    const uint8_t *mask;
    int64_t *positions, length, chunks, starts[CHUNKS + 1];
} Selection;

static const Type WORD = {'u', 8};

static int64_t count_chunk(Selection *selection, int64_t chunk) {
    const uint8_t *mask = selection->mask;
    int64_t at = selection->length * chunk / selection->chunks, count = 0;
    int64_t end = selection->length * (chunk + 1) / selection->chunks;
    for (; at + 8 <= end; at += 8) /* the product has the sum of the bytes in its highest */
        count += (int64_t)(bits_at(WORD, (const char *)mask + at, 0) * 0x0101010101010101 >> 56);
    for (; at < end; at++)
        count += mask[at];
    selection->starts[chunk + 1] = count;
    return 0;
}

/* Every position is written, and kept only if it is true, as a branch on that would be mispredicted. */
static int64_t list_chunk(Selection *selection, int64_t chunk) {
    const uint8_t *mask = selection->mask;
    int64_t *next = selection->positions + selection->starts[chunk];
    int64_t *stop = selection->positions + selection->starts[chunk + 1];
    int64_t at = selection->length * chunk / selection->chunks, end = selection->length;
    while (next < stop && at < end) {
        if (at + 8 > end) {
            *next = at, next += mask[at++] != 0;
            continue;
        }
        uint64_t flags = bits_at(WORD, (const char *)mask + at, 0);
        for (int64_t position = at; flags && next < stop; flags >>= 8)
            *next = position++, next += (flags & 0xFF) != 0;
        at += 8;
    }
    return 0;
}

/* The positions of the `count` true elements of a mask, whose bytes are 0 or 1. */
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
