#ifndef ONNX_ARRAY_SORT_H
#define ONNX_ARRAY_SORT_H

#include "numpy_loops.h"

/* Sort `rows` runs of `length` elements, as a stable sort would. Returns 0 or OUT_OF_MEMORY. */
EXPORT int64_t onnx_array_sort(const Dtype *dtype, const char *x, char *sorted, int64_t rows, int64_t length);

#endif
