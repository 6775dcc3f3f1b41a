/* The one pool of threads that all kernels share. */

#ifndef ONNX_ARRAY_POOL_H
#define ONNX_ARRAY_POOL_H

#include "platform.h"

/* Waking a thread takes about this many cycles. */
enum { WORK_WORTH_THREADS = 150000 };

/* Does a part of a loop, and returns 0 or the number of a failure. */
typedef int64_t (*Run)(void **data, const int64_t *sizes, int64_t begin, int64_t end);

/* Set how many threads the loops that this thread starts may use, and return the former number. */
INTERNAL int64_t allow_threads(int64_t count);
INTERNAL int64_t allowed_threads(void);

/* Call `run` on ranges that cover `extent` and start at multiples of `grain`. `work` is in cycles.
 * Returns the failure of the first range that has one. Within a task, or while another thread has the pool,
 * all of it runs on this thread. */
EXPORT int64_t onnx_array_share(Run run, void **data, const int64_t *sizes, int64_t extent, int64_t work,
                                int64_t grain);

/* The same for items that are each worth a task. */
typedef int64_t (*Item)(void *context, int64_t index);
INTERNAL int64_t share_items(Item item, void *context, int64_t count, int64_t work);

#endif
