/* Sorting values with NumPy's vector sort. For threads, a long row is first split into buckets by value. */

#include "sort.h"

#include <stdlib.h>

#include "keys.h"
#include "pool.h"

enum { SHORTEST_SPLIT = 1 << 15, MOST_BUCKETS = 32, CHUNKS = 32, SAMPLES = 1024, CYCLES_PER_ELEMENT = 20 };
enum { SHORTEST_COUNTED = 256, MOST_COUNTED_KEYS = 1 << 16 };

typedef struct {
    const Dtype *dtype;
    const char *x;
    char *sorted;
    int64_t length, buckets;
    Key lowest[MOST_BUCKETS];             /* of each bucket */
    int64_t starts[MOST_BUCKETS + 1];     /* of each bucket */
    int64_t places[CHUNKS][MOST_BUCKETS]; /* first how many a chunk has for a bucket, then where those go */
} Split;

static int64_t chunk_start(const Split *split, int64_t chunk) { return split->length * chunk / CHUNKS; }

static ALWAYS_INLINE int64_t bucket_of(const Split *split, Key key) {
    int64_t bucket = 0;
    for (int64_t step = split->buckets / 2; step; step /= 2)
        bucket += key >= split->lowest[bucket + step] ? step : 0;
    return bucket;
}

/* Advance a chunk's places over its elements, and if it `moves` them, leave each at its place. */
static ALWAYS_INLINE int64_t deal(Type type, Split *split, int64_t chunk, int moves) {
    const char *x = split->x;
    char *sorted = split->sorted;
    int64_t places[MOST_BUCKETS], begin = chunk_start(split, chunk), end = chunk_start(split, chunk + 1);
    memcpy(places, split->places[chunk], sizeof places);
    if (split->buckets == 2) { /* these places fit in registers */
        int64_t low = places[0], high = places[1];
        Key middle = split->lowest[1];
        for (int64_t at = begin; at < end; at++) {
            int64_t is_high = key_at(type, x, at) >= middle;
            if (moves)
                set_bits(type, sorted, low + ((high - low) & -is_high), bits_at(type, x, at));
            high += is_high, low += 1 - is_high;
        }
        places[0] = low, places[1] = high;
    } else {
        for (int64_t at = begin; at < end; at++) {
            int64_t place = places[bucket_of(split, key_at(type, x, at))]++;
            if (moves)
                set_bits(type, sorted, place, bits_at(type, x, at));
        }
    }
    memcpy(split->places[chunk], places, sizeof places);
    return 0;
}

static int64_t count_chunk(Split *split, int64_t chunk) { RETURN_FOR_TYPE(split->dtype, deal, split, chunk, 0) }
static int64_t move_chunk(Split *split, int64_t chunk) { RETURN_FOR_TYPE(split->dtype, deal, split, chunk, 1) }

static int64_t sort_in_place(const Dtype *dtype, char *x, int64_t length) {
    return length > 1 && dtype->sort(x, length, NULL) < 0 ? OUT_OF_MEMORY : 0;
}

static int64_t sort_bucket(Split *split, int64_t bucket) {
    int64_t start = split->starts[bucket];
    return sort_in_place(split->dtype, split->sorted + start * split->dtype->size, split->starts[bucket + 1] - start);
}

/* Choose the buckets from a sample. Refuse if it has many repeats: those are quick to sort, and split badly. */
static ALWAYS_INLINE int choose_buckets(Type type, Split *split) {
    uint64_t room[SAMPLES];
    char *sample = (char *)room;
    int64_t gap = split->length / SAMPLES, repeats = 0;
    for (int64_t index = 0; index < SAMPLES; index++)
        set_bits(type, sample, index, bits_at(type, split->x, index * gap + index * 40503 % gap));
    if (sort_in_place(split->dtype, sample, SAMPLES))
        return 0;
    for (int64_t index = 1; index < SAMPLES; index++)
        repeats += key_at(type, sample, index) == key_at(type, sample, index - 1);
    for (split->buckets = 2; split->buckets < smaller(allowed_threads(), MOST_BUCKETS);)
        split->buckets *= 2;
    for (int64_t bucket = 0; bucket < split->buckets; bucket++)
        split->lowest[bucket] = key_at(type, sample, bucket * SAMPLES / split->buckets);
    return repeats < SAMPLES * 7 / 8;
}

static int is_worth_splitting(Split *split) { RETURN_FOR_TYPE(split->dtype, choose_buckets, split) }

/* Sort integers by counting each value, and return 1, if they lie in a short range. */
static ALWAYS_INLINE int count_and_write(Type type, const char *x, char *sorted, int64_t length) {
    Key least = UINT64_MAX, most = 0, widest = (Key)smaller(length / 4, MOST_COUNTED_KEYS);
    for (int64_t at = 0; at < length; at++) {
        Key key = key_at(type, x, at);
        least = key < least ? key : least, most = key > most ? key : most;
        if (most - least >= widest)
            return 0;
    }
    int64_t *counts = calloc(most - least + 1, sizeof *counts), place = 0;
    if (!counts)
        return 0;
    for (int64_t at = 0; at < length; at++)
        counts[key_at(type, x, at) - least]++;
    for (Key step = 0; step <= most - least; step++)
        for (int64_t end = place + counts[step]; place < end; place++)
            set_bits(type, sorted, place, (least + step) ^ (type.kind == 'i' ? sign_bit(type) : 0));
    free(counts);
    return 1;
}

static int sort_by_counting(const Dtype *dtype, const char *x, char *sorted, int64_t length) {
    RETURN_FOR_TYPE(dtype, count_and_write, x, sorted, length)
}

static int64_t sort_unstably(const Dtype *dtype, const char *x, char *sorted, int64_t length) {
    if (dtype->kind != 'f' && length >= SHORTEST_COUNTED && sort_by_counting(dtype, x, sorted, length))
        return 0;
    if (length >= SHORTEST_SPLIT && allowed_threads() > 1) {
        Split split = {dtype, x, sorted, length};
        int64_t work = length * CYCLES_PER_ELEMENT, total = 0;
        if (is_worth_splitting(&split)) {
            share_items((Item)count_chunk, &split, CHUNKS, work);
            for (int64_t bucket = 0; bucket < split.buckets; split.starts[++bucket] = total)
                for (int64_t chunk = 0; chunk < CHUNKS; chunk++) {
                    int64_t count = split.places[chunk][bucket];
                    split.places[chunk][bucket] = total;
                    total += count;
                }
            share_items((Item)move_chunk, &split, CHUNKS, work);
            return share_items((Item)sort_bucket, &split, split.buckets, work);
        }
    }
    memcpy(sorted, x, (size_t)(length * dtype->size));
    return sort_in_place(dtype, sorted, length);
}

/* Equal floats can differ, in a zero's sign or a NaN's bits. Give those with this key their first order. */
static ALWAYS_INLINE void restore_order(Type type, const char *x, char *sorted, int64_t length, Key key) {
    int64_t place = count_below(type, sorted, length, key);
    if (place == length || key_at(type, sorted, place) != key)
        return;
    int64_t end = key == KEY_OF_NAN ? length : count_below(type, sorted, length, key + 1);
    for (int64_t at = 0; place < end && at < length; at++) {
        set_bits(type, sorted, place, bits_at(type, x, at));
        place += key_at(type, x, at) == key;
    }
}

static ALWAYS_INLINE void make_stable(Type type, const char *x, char *sorted, int64_t length) {
    if (key_at(type, sorted, length - 1) == KEY_OF_NAN)
        restore_order(type, x, sorted, length, KEY_OF_NAN);
    restore_order(type, x, sorted, length, sign_bit(type));
}

int64_t onnx_array_sort(const Dtype *dtype, const char *x, char *sorted, int64_t rows, int64_t length) {
    for (int64_t bytes = length * dtype->size; length && rows--; x += bytes, sorted += bytes) {
        if (sort_unstably(dtype, x, sorted, length))
            return OUT_OF_MEMORY;
        if (dtype->kind == 'f' && dtype->size == 4)
            make_stable((Type){'f', 4}, x, sorted, length);
        else if (dtype->kind == 'f')
            make_stable((Type){'f', 8}, x, sorted, length);
    }
    return 0;
}
