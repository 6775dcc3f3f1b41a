/* The positions that sort a row, stably.
 *
 * The leading bits of each key and its position are packed into one word. As a double, NumPy's vector sort
 * orders that several times faster than any argsort. Runs whose leading bits tie are then ordered by the rest.
 */

#include <stdlib.h>

#include "keys.h"
#include "pool.h"
#include "sort.h"

/* With this bit set above the payload, a word is a positive, normal double. */
enum { PAYLOAD_BITS = 61, LONGEST_INSERTION = 12, SHORTEST_THREADED = 1 << 15, MOST_COUNTED_KEYS = 1 << 16 };
enum { SMALLEST_SORTED_SHARE = 128 }; /* for a smaller part of a row, a heap is quicker */

typedef struct {
    const Dtype *dtype, *doubles;
    const char *x;
    Key flip; /* all ones for descending order */
    int position_bits;
} Row;

static int64_t order(const Row *row, int64_t *positions, int64_t count);

static int bit_length(uint64_t value) {
    int bits = 0;
    for (; value; value >>= 1)
        bits++;
    return bits;
}

#define KEY(position) (key_at(type, x, position) ^ flip)

static ALWAYS_INLINE int64_t order_by_insertion(Type type, const char *x, Key flip, int64_t *positions, int64_t count) {
    for (int64_t next = 1, at; next < count; next++) {
        int64_t position = positions[next];
        for (at = next; at && KEY(positions[at - 1]) > KEY(position); at--)
            positions[at] = positions[at - 1];
        positions[at] = position;
    }
    return 0;
}

/* For a whole row whose keys are among the `range` from `least` on. */
static ALWAYS_INLINE int64_t order_by_counting(Type type, const char *x, Key flip, int64_t *positions, int64_t count,
                                               Key least, Key range) {
    int64_t *places = calloc(range + 1, sizeof *places);
    if (!places)
        return OUT_OF_MEMORY;
    for (int64_t at = 0; at < count; at++)
        places[KEY(at) - least + 1]++;
    for (Key key = 1; key < range; key++)
        places[key] += places[key - 1];
    for (int64_t at = 0; at < count; at++)
        positions[places[KEY(at) - least]++] = at;
    free(places);
    return 0;
}

/* Replace sorted words by their positions. If they lack bits of the keys, order the runs that tie. */
static int64_t unpack(const Row *row, int64_t *words, int64_t count, int lack_bits) {
    int bits = row->position_bits;
    for (int64_t start = 0, end; start < count; start = end) {
        int64_t leading = words[start] >> bits;
        for (end = start; end < count && words[end] >> bits == leading; end++)
            words[end] -= leading << bits;
        if (lack_bits && end - start > 1 && order(row, words + start, end - start))
            return OUT_OF_MEMORY;
    }
    return 0;
}

static ALWAYS_INLINE int64_t order_typed(Type type, const Row *row, int64_t *positions, int64_t count) {
    const char *x = row->x;
    Key flip = row->flip, least = UINT64_MAX, most = 0;
    int is_sorted = 1, bits = row->position_bits;
    if (count <= LONGEST_INSERTION)
        return order_by_insertion(type, x, flip, positions, count);
    for (int64_t at = 0; at < count; at++) {
        Key key = KEY(positions[at]);
        is_sorted &= key >= most;
        least = key < least ? key : least, most = key > most ? key : most;
    }
    if (is_sorted)
        return 0;
    if (most - least < (Key)smaller(count, MOST_COUNTED_KEYS) && positions[count - 1] == count - 1)
        return order_by_counting(type, x, flip, positions, count, least, most - least + 1);

    int dropped = bit_length((most - least) >> (PAYLOAD_BITS - bits));
    int64_t *spare = count >= SHORTEST_THREADED && allowed_threads() > 1 ? malloc((size_t)count * 8) : NULL;
    int64_t *words = spare ? spare : positions;
    for (int64_t at = 0; at < count; at++)
        words[at] = (int64_t)((Key)1 << PAYLOAD_BITS | (KEY(positions[at]) - least) >> dropped << bits) | positions[at];
    int64_t failure = spare ? onnx_array_sort(row->doubles, (char *)spare, (char *)positions, 1, count)
                            : row->doubles->sort(positions, count, NULL) < 0;
    free(spare);
    return failure ? OUT_OF_MEMORY : unpack(row, positions, count, dropped);
}

/* Put ascending positions in the order of their keys. */
static int64_t order(const Row *row, int64_t *positions, int64_t count) {
    RETURN_FOR_TYPE(row->dtype, order_typed, row, positions, count)
}

static ALWAYS_INLINE int is_later(Type type, const char *x, Key flip, int64_t a, int64_t b) {
    return KEY(a) > KEY(b) || (KEY(a) == KEY(b) && a > b);
}

/* Put `position` at `at` or below it, in a heap that has the last of its elements on top. */
static ALWAYS_INLINE void sift(Type type, const char *x, Key flip, int64_t *heap, int64_t count, int64_t at,
                               int64_t position) {
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_later(type, x, flip, heap[child + 1], heap[child]);
        if (!is_later(type, x, flip, heap[child], position))
            break;
        heap[at] = heap[child];
    }
    heap[at] = position;
}

/* Return whether it finished. It gives up on a row in which most elements lead all those before them. */
static ALWAYS_INLINE int select_by_heap(Type type, const Row *row, int64_t length, int64_t *heap, int64_t count) {
    const char *x = row->x;
    Key flip = row->flip;
    int64_t patience = length / 8 + 64;
    for (int64_t at = count; at--;)
        sift(type, x, flip, heap, count, at, at);
    Key last = KEY(heap[0]);
    for (int64_t at = count; at < length; at++)
        if (KEY(at) < last) {
            if (count > LONGEST_INSERTION && !patience--)
                return 0;
            sift(type, x, flip, heap, count, 0, at);
            last = KEY(heap[0]);
        }
    while (--count) {
        int64_t position = heap[count];
        heap[count] = heap[0];
        sift(type, x, flip, heap, count, 0, position);
    }
    return 1;
}

static int select_first(const Row *row, int64_t length, int64_t *positions, int64_t count) {
    RETURN_FOR_TYPE(row->dtype, select_by_heap, row, length, positions, count)
}

static int64_t order_first(const Row *row, int64_t length, int64_t *first, int64_t count) {
    int is_small_part = count <= LONGEST_INSERTION ? count < length : count * SMALLEST_SORTED_SHARE <= length;
    if (is_small_part && select_first(row, length, first, count))
        return 0;
    int64_t *positions = count == length ? first : malloc((size_t)length * sizeof *positions);
    if (!positions)
        return OUT_OF_MEMORY;
    for (int64_t at = 0; at < length; at++)
        positions[at] = at;
    int64_t failure = order(row, positions, length);
    if (positions != first) {
        memcpy(first, positions, (size_t)count * sizeof *first);
        free(positions);
    }
    return failure;
}

/* For each row, the first `count` positions, at most `length`, in ascending or descending order of their
 * elements. Of equal elements the first leads. Returns 0 or OUT_OF_MEMORY. */
EXPORT int64_t onnx_array_argsort(const Dtype *dtype, const Dtype *doubles, const char *x, int64_t *positions,
                                  int64_t rows, int64_t length, int64_t count, int64_t descending) {
    Row row = {dtype, doubles, x, descending ? UINT64_MAX : 0, bit_length((uint64_t)length)};
    for (; count && rows--; row.x += length * dtype->size, positions += count)
        if (order_first(&row, length, positions, count))
            return OUT_OF_MEMORY;
    return 0;
}
