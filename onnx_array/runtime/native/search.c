/* Finding elements: in a sorted table, among a set of integers, and the extreme of a row. */

#include <math.h>
#include <stdlib.h>

#include "keys.h"
#include "pool.h"
#include "sort.h"

enum { INTERLEAVED = 16, BLOCK = 1024, CHUNKS = 64, SHORTEST_SPLIT = 1 << 16 };

static ALWAYS_INLINE double float_at(Type type, const char *x, int64_t position) {
    float narrow;
    double wide;
    memcpy(type.size == 4 ? (void *)&narrow : (void *)&wide, x + position * type.size, (size_t)type.size);
    return type.size == 4 ? narrow : wide;
}

/* Floats compare quicker as they are. A NaN in the table, which is at its end, comes before no number. */
static ALWAYS_INLINE int64_t comes_first(Type type, const char *table, int64_t at, const char *values, int64_t lane,
                                         int from_right) {
    if (type.kind == 'f') {
        double element = float_at(type, table, at), value = float_at(type, values, lane);
        return from_right ? element <= value : element < value;
    }
    Key element = key_at(type, table, at), value = key_at(type, values, lane);
    return from_right ? element <= value : element < value;
}

/* Several searches step together, so that they wait for memory at the same time. */
static ALWAYS_INLINE void search_side(Type type, const char *table, int64_t length, const char *values,
                                      int64_t *places, int64_t count, int from_right) {
    for (; count > 0; count -= INTERLEAVED, values += INTERLEAVED * type.size, places += INTERLEAVED) {
        int64_t lows[INTERLEAVED] = {0}, used = smaller(INTERLEAVED, count);
        for (int64_t open = length + 1; open > 1; open -= open / 2)
            for (int64_t lane = 0, half = open / 2; lane < used; lane++)
                lows[lane] += half & -comes_first(type, table, lows[lane] + half - 1, values, lane, from_right);
        for (int64_t lane = 0; lane < used; lane++) {
            int is_nan = type.kind == 'f' && isnan(float_at(type, values, lane));
            places[lane] = !is_nan ? lows[lane] : from_right ? length : count_below(type, table, length, KEY_OF_NAN);
        }
    }
}

static ALWAYS_INLINE int64_t search(Type type, const char *table, int64_t length, const char *values, int64_t *places,
                                    int64_t count, int64_t from_right) {
    if (from_right)
        search_side(type, table, length, values, places, count, 1);
    else
        search_side(type, table, length, values, places, count, 0);
    return 0;
}

/* For each value, how many elements of the table are less, or with `from_right` are not greater. */
EXPORT int64_t onnx_array_searchsorted(const Dtype *dtype, const char *table, int64_t length, const char *values,
                                       int64_t *places, int64_t count, int64_t from_right) {
    RETURN_FOR_TYPE(dtype, search, table, length, values, places, count, from_right)
}

typedef struct {
    const Dtype *dtype;
    const char *values;
    char *table; /* the candidates in order, or if `is_bitmap` a bit for each key from `least` to `most` */
    uint8_t *found;
    int64_t count, length, is_bitmap;
    Key least, most;
} Membership;

static ALWAYS_INLINE int64_t make_table(Type type, Membership *m, const char *candidates) {
    Key least = UINT64_MAX, most = 0;
    for (int64_t at = 0; at < m->length; at++) {
        Key key = key_at(type, candidates, at);
        least = key < least ? key : least, most = key > most ? key : most;
    }
    m->least = least, m->most = most;
    m->is_bitmap = (most - least) / 64 < (Key)(m->count + m->length);
    char *table = m->table = calloc(m->is_bitmap ? (most - least) / 8 + 1 : (size_t)(m->length * type.size), 1);
    if (!table)
        return OUT_OF_MEMORY;
    if (!m->is_bitmap)
        return onnx_array_sort(m->dtype, candidates, table, 1, m->length);
    for (int64_t at = 0; at < m->length; at++) {
        Key bit = key_at(type, candidates, at) - least;
        table[bit / 8] |= (char)(1 << bit % 8);
    }
    return 0;
}

static ALWAYS_INLINE int64_t look_up(Type type, Membership m, int64_t block) {
    int64_t places[BLOCK], first = block * BLOCK, count = smaller(BLOCK, m.count - first);
    const char *values = m.values + first * type.size;
    if (!m.is_bitmap)
        onnx_array_searchsorted(m.dtype, m.table, m.length - 1, values, places, count, 0);
    for (int64_t at = 0; at < count; at++) {
        Key key = key_at(type, values, at), is_within = key - m.least <= m.most - m.least;
        Key bit = (key - m.least) & (0 - is_within);
        m.found[first + at] = m.is_bitmap ? is_within & (Key)(m.table[bit / 8] >> bit % 8)
                                          : key_at(type, m.table, places[at]) == key;
    }
    return 0;
}

static int64_t prepare(Membership *m, const char *candidates) { RETURN_FOR_TYPE(m->dtype, make_table, m, candidates) }
static int64_t look_up_block(Membership *m, int64_t block) { RETURN_FOR_TYPE(m->dtype, look_up, *m, block) }

/* Whether each of `count` integers is among the `length` candidates. Returns 0 or OUT_OF_MEMORY. */
EXPORT int64_t onnx_array_isin(const Dtype *dtype, const char *values, int64_t count, const char *candidates,
                               int64_t length, uint8_t *found) {
    Membership m = {dtype, values, NULL, found, count, length};
    if (!length) {
        memset(found, 0, (size_t)count);
        return 0;
    }
    int64_t failure = prepare(&m, candidates);
    if (!failure)
        share_items((Item)look_up_block, &m, divide_up(count, BLOCK), count * (m.is_bitmap ? 3 : 40));
    free(m.table);
    return failure;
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
