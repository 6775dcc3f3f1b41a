/* PCG64 and MT19937 behind NumPy's interface for bit generators, on which NumPy's own samplers draw.
 * A state is the words that functions/random/states.py makes of NumPy's: an int there takes two. */

#include "platform.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *);
    uint32_t (*next_uint32)(void *);
    double (*next_double)(void *);
    uint64_t (*next_raw)(void *);
} Bits;

typedef struct {
    uint64_t low, high, step_low, step_high, has_half, unused, half;
} Pcg;

static uint64_t high_product(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    return (uint64_t)((unsigned __int128)a * b >> 64);
#else
    uint64_t middle = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
    return (a >> 32) * (b >> 32) + (middle >> 32) + (((uint32_t)middle + (uint32_t)a * (b >> 32)) >> 32);
#endif
}

static uint64_t pcg_uint64(void *state) {
    const uint64_t factor_low = 0x4385DF649FCCF645, factor_high = 0x2360ED051FC65DA4;
    Pcg *s = state;
    uint64_t low = s->low * factor_low + s->step_low;
    uint64_t high = high_product(s->low, factor_low) + s->low * factor_high + s->high * factor_low;
    s->low = low;
    s->high = high += s->step_high + (low < s->step_low);
    uint64_t folded = high ^ low, turn = high >> 58;
    return folded >> turn | folded << ((64 - turn) & 63);
}

static uint32_t pcg_uint32(void *state) {
    Pcg *s = state;
    if (!(s->has_half = !s->has_half))
        return (uint32_t)s->half;
    uint64_t word = pcg_uint64(s);
    s->half = word >> 32;
    return (uint32_t)word;
}

static double pcg_double(void *state) { return (double)(int64_t)(pcg_uint64(state) >> 11) / 9007199254740992.0; }

enum { DEGREE = 624, MIDDLE = 397 };

typedef struct {
    uint64_t key[DEGREE], position;
} Twister;

static uint32_t twister_uint32(void *state) {
    Twister *s = state;
    if (s->position >= DEGREE) {
        for (int i = 0; i < DEGREE; i++) {
            uint64_t joined = (s->key[i] & 0x80000000) | (s->key[(i + 1) % DEGREE] & 0x7FFFFFFF);
            s->key[i] = s->key[(i + MIDDLE) % DEGREE] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF;
        }
        s->position = 0;
    }
    uint32_t y = (uint32_t)s->key[s->position++];
    y ^= y >> 11;
    y ^= y << 7 & 0x9D2C5680;
    y ^= y << 15 & 0xEFC60000;
    return y ^ y >> 18;
}

static uint64_t twister_uint64(void *state) {
    uint64_t high = twister_uint32(state);
    return high << 32 | twister_uint32(state);
}

static double twister_double(void *state) {
    double high = twister_uint32(state) >> 5;
    return (high * 67108864.0 + (twister_uint32(state) >> 6)) / 9007199254740992.0;
}

static Bits resumed(int64_t is_twister, const uint64_t *before, uint64_t *after, int64_t words) {
    memmove(after, before, (size_t)words * sizeof *after);
    Bits pcg = {after, pcg_uint64, pcg_uint32, pcg_double, pcg_uint64};
    Bits twister = {after, twister_uint64, twister_uint32, twister_double, NULL};
    return is_twister ? twister : pcg;
}

#define DRAW_PARAMETERS int64_t is_twister, const uint64_t *before, uint64_t *after, int64_t words, void *values, int64_t count

EXPORT int64_t onnx_array_draw(void (*fill)(Bits *, intptr_t, void *), DRAW_PARAMETERS) {
    Bits bits = resumed(is_twister, before, after, words);
    fill(&bits, (intptr_t)count, values);
    return 0;
}

typedef void (*FillIntegers)(Bits *, uint64_t least, uint64_t span, intptr_t count, bool is_masked, void *values);

EXPORT int64_t onnx_array_draw_bounded(FillIntegers fill, DRAW_PARAMETERS, const uint64_t *least, const uint64_t *span) {
    Bits bits = resumed(is_twister, before, after, words);
    fill(&bits, *least, *span, (intptr_t)count, false, values);
    return 0;
}

EXPORT int64_t onnx_array_draw_masked(FillIntegers fill, DRAW_PARAMETERS, const uint64_t *least, const uint64_t *span) {
    Bits bits = resumed(is_twister, before, after, words);
    fill(&bits, *least, *span, (intptr_t)count, true, values);
    return 0;
}

/* RandomState's normal values, whose sampler NumPy does not export, but has frozen: Marsaglia's polar method.
 * The last three words of the state keep the second value of each pair. */
EXPORT int64_t onnx_array_draw_polar(DRAW_PARAMETERS) {
    Bits bits = resumed(is_twister, before, after, words);
    uint64_t *has_spare = &after[words - 3];
    double spare, *normal = values;
    memcpy(&spare, &after[words - 1], sizeof spare);
    for (; count--; *has_spare = !*has_spare) {
        if (*has_spare) {
            *normal++ = spare;
            spare = 0;
            continue;
        }
        double x, y, square;
        do {
            x = 2 * bits.next_double(bits.state) - 1;
            y = 2 * bits.next_double(bits.state) - 1;
            volatile double xx = x * x, yy = y * y; /* NumPy rounds both, where a compiler for Arm would fuse one */
            square = xx + yy;
        } while (square >= 1 || square == 0);
        double scale = sqrt(-2 * log(square) / square);
        *normal++ = scale * y;
        spare = scale * x;
    }
    memcpy(&after[words - 1], &spare, sizeof spare);
    return 0;
}
