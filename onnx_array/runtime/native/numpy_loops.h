/* NumPy's inner loops, which numpy_loops.py finds. They need neither Python nor the GIL. */

#ifndef ONNX_ARRAY_NUMPY_LOOPS_H
#define ONNX_ARRAY_NUMPY_LOOPS_H

#include "platform.h"

/* Of a generalised ufunc, for one choice of dtypes. */
typedef struct {
    void (*function)(char **operands, const int64_t *lengths, const int64_t *steps, void *data);
    void *data;
} Loop;

/* Of a dtype. The last argument is an array, which they do not read. */
typedef struct {
    int (*sort)(void *elements, int64_t count, void *unused);
    int (*find_extreme[2])(const void *elements, int64_t count, int64_t *position, void *unused); /* min, max */
    int64_t kind, size; /* as in `dtype.kind` and `dtype.itemsize` */
} Dtype;

enum { OUT_OF_MEMORY = 1 };

#endif
