/* A compiled kernel. shim.py mirrors these types. */

#ifndef ONNX_ARRAY_KERNEL_H
#define ONNX_ARRAY_KERNEL_H

#include "pool.h"

enum { TABLE_SIZE = 1 << 20, MAX_BUFFERS = 512, MAX_SIZES = 4096 };

typedef struct {
    int64_t extent; /* of the loop that tasks share out */
    int64_t work;   /* roughly, in processor cycles */
} Plan;

/* `data` and `sizes` list the inputs and then the outputs; after those, `data` points to the stop flag.
 * Both functions return 0, or a failure's number. An output to which `plan` gives a negative size is left
 * for `run` to ask for, with `onnx_array_output`. */
typedef struct {
    int64_t key;
    int64_t inputs, outputs;
    int64_t grain; /* a task starts at a multiple of this */
    const int32_t *types, *ranks, *item_sizes;
    int64_t (*plan)(void **data, int64_t *sizes, Plan *plan);
    Run run;
} Kernel;

INTERNAL const Kernel *find_kernel(int64_t key);
INTERNAL int64_t run_kernel(const Kernel *kernel, void **data, const int64_t *sizes, Plan plan, int64_t threads);

#endif
