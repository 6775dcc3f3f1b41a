/* Long Fourier transforms of doubles, as many short ones of pocketfft's.
 *
 * On one row, pocketfft uses one thread and no vectors, and first computes a root for every point. Here the
 * row is a matrix, whose columns are transformed, turned by roots, and then transformed the other way (the
 * four-step algorithm). A real row is a complex one of half the length, whose spectrum is then untangled.
 */

#include <math.h>
#include <stdlib.h>

#include "numpy_loops.h"
#include "pool.h"

enum { SHORTEST_FACTOR = 16, COLUMNS_PER_TASK = 16, PAIRS_PER_TASK = 2048, CYCLES_PER_POINT = 20 };

typedef struct {
    double real, imag;
} Complex;

/* Root `j` is `coarse[j >> bits] * fine[the other bits]`, so both tables are short. */
typedef struct {
    Complex *coarse, *fine;
    int bits;
} Roots;

typedef struct {
    const Loop *loop;
    Roots roots; /* of the order of the whole row's length */
    int64_t height, width, is_real, is_inverse;
    double scale;
    const Complex *source;
    Complex *target;
} Transform;

static ALWAYS_INLINE Complex times(Complex a, Complex b) {
    return (Complex){a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

/* The angle is reduced in integers, so it is exact at quarter turns. */
static Complex computed_root(int64_t step, int64_t order, int64_t is_inverse) {
    int64_t quarters = (4 * step + order / 2) / order;
    double angle = (double)(4 * step - quarters * order) / (double)order * 1.5707963267948966;
    Complex root = {cos(angle), sin(angle)};
    for (quarters %= 4; quarters; quarters--)
        root = (Complex){-root.imag, root.real};
    return (Complex){root.real, is_inverse ? root.imag : -root.imag};
}

static Roots make_roots(int64_t order, int64_t is_inverse) {
    Roots roots = {NULL, NULL, 0};
    while ((int64_t)1 << 2 * roots.bits < order)
        roots.bits++;
    int64_t count = (int64_t)1 << roots.bits;
    if ((roots.coarse = malloc(2 * (size_t)count * sizeof(Complex)))) {
        roots.fine = roots.coarse + count;
        for (int64_t step = 0; step < count; step++)
            roots.fine[step] = computed_root(step, order, is_inverse);
        for (int64_t step = 0; step * count < order; step++)
            roots.coarse[step] = computed_root(step * count, order, is_inverse);
    }
    return roots;
}

static ALWAYS_INLINE Complex root(Roots roots, int64_t step) {
    return times(roots.coarse[step >> roots.bits], roots.fine[step & (((int64_t)1 << roots.bits) - 1)]);
}

typedef struct {
    const void *start;
    int64_t length, between_rows, between_points; /* the last two in bytes */
} Rows;

static void call(const Loop *loop, int64_t count, Rows from, Rows to, double scale) {
    char *operands[] = {(char *)from.start, (char *)&scale, (char *)to.start};
    int64_t lengths[] = {count, from.length, to.length};
    int64_t steps[] = {from.between_rows, 0, to.between_rows, from.between_points, to.between_points};
    loop->function(operands, lengths, steps, loop->data);
}

static Rows columns_of(const Complex *first, int64_t height, int64_t width) {
    return (Rows){first, height, sizeof(Complex), width * (int64_t)sizeof(Complex)};
}

/* Each column of the source becomes a row of the target. */
static int64_t first_pass(const Transform *t, int64_t task) {
    int64_t first = task * COLUMNS_PER_TASK, count = smaller(COLUMNS_PER_TASK, t->width - first), height = t->height;
    Complex *row = t->target + first * height;
    Rows rows = {row, height, height * (int64_t)sizeof(Complex), sizeof(Complex)};
    Roots roots = t->roots;
    call(t->loop, count, columns_of(t->source + first, height, t->width), rows, 1);
    for (int64_t column = first; column < first + count; column++, row += height)
        for (int64_t at = 1, step = column << t->is_real; at < height; at++)
            row[at] = times(row[at], root(roots, at * step));
    return 0;
}

static int64_t second_pass(const Transform *t, int64_t task) {
    int64_t first = task * COLUMNS_PER_TASK;
    Rows columns = columns_of(t->target + first, t->width, t->height);
    call(t->loop, smaller(COLUMNS_PER_TASK, t->height - first), columns, columns, t->scale);
    return 0;
}

/* Convert between the spectra of a real row and of its pairs as complex numbers, but for frequency 0. */
static int64_t untangle(const Transform *t, int64_t task) {
    int64_t half = t->height * t->width, first = 1 + task * PAIRS_PER_TASK;
    int64_t end = smaller(first + PAIRS_PER_TASK, half / 2 + 1);
    double share = t->is_inverse ? 1 : 0.5, turn = t->is_inverse ? share : -share;
    Roots roots = t->roots;
    for (int64_t at = first; at < end; at++) {
        Complex a = t->source[at], b = t->source[half - at];
        Complex even = {share * (a.real + b.real), share * (a.imag - b.imag)};
        Complex odd = times((Complex){-turn * (a.imag + b.imag), turn * (a.real - b.real)}, root(roots, at));
        t->target[at] = (Complex){even.real + odd.real, even.imag + odd.imag};
        t->target[half - at] = (Complex){even.real - odd.real, odd.imag - even.imag};
    }
    return 0;
}

static void run(Item step, Transform t, const Complex *source, Complex *target, int64_t tasks) {
    t.source = source, t.target = target;
    share_items(step, &t, tasks, t.height * t.width * CYCLES_PER_POINT);
}

static void transform_row(Transform t, const Complex *x, Complex *y, Complex *spare) {
    int64_t half = t.height * t.width, untangling = divide_up(half / 2, PAIRS_PER_TASK);
    if (t.is_real && t.is_inverse) {
        spare[0] = (Complex){x[0].real + x[half].real, x[0].real - x[half].real};
        run((Item)untangle, t, x, spare, untangling);
        x = spare;
    }
    run((Item)first_pass, t, x, y, divide_up(t.width, COLUMNS_PER_TASK));
    run((Item)second_pass, t, y, y, divide_up(t.height, COLUMNS_PER_TASK));
    if (t.is_real && !t.is_inverse) {
        run((Item)untangle, t, y, y, untangling);
        y[half] = (Complex){y[0].real - y[0].imag, 0};
        y[0] = (Complex){y[0].real + y[0].imag, 0};
    }
}

/* Return the largest factor up to the square root, or 0 if that is too short to gain by. */
static int64_t height_for(int64_t points) {
    for (int64_t height = (int64_t)sqrt((double)points); height >= SHORTEST_FACTOR; height--)
        if (points % height == 0)
            return height;
    return 0;
}

/* Transform rows of `length` points. `plain` does the same to a whole row, and `complex_loop` is pocketfft's
 * complex transform in that direction. A real row's spectrum has `length / 2 + 1` terms. */
EXPORT int64_t onnx_array_fft(const Loop *plain, const Loop *complex_loop, const char *x, char *y, int64_t rows,
                              int64_t length, const double *scale, int64_t is_real, int64_t is_inverse) {
    Rows signal = {NULL, length, 0, is_real ? 8 : 16}, spectrum = {NULL, is_real ? length / 2 + 1 : length, 0, 16};
    Rows from = is_inverse ? spectrum : signal, to = is_inverse ? signal : spectrum;
    int64_t points = length >> is_real, height = is_real && length % 2 ? 0 : height_for(points);
    Transform t = {complex_loop, {NULL}, height, height ? points / height : 0, is_real, is_inverse, *scale};
    Complex *spare = height && is_real && is_inverse ? malloc((size_t)points * sizeof(Complex)) : NULL;
    if (height && (spare || !(is_real && is_inverse)))
        t.roots = make_roots(length, is_inverse);

    for (; length > 0 && rows--; x += from.length * from.between_points, y += to.length * to.between_points) {
        const double *sum = (const double *)y; /* the first term has a part of every point */
        if (t.roots.coarse)
            transform_row(t, (const Complex *)x, (Complex *)y, spare);
        if (!t.roots.coarse || !isfinite(sum[0] + sum[1])) { /* where infinities become NaN depends on the order */
            from.start = x, to.start = y;
            call(plain, 1, from, to, *scale);
        }
    }
    free(t.roots.coarse);
    free(spare);
    return 0;
}
