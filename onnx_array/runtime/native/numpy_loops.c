#include "numpy_loops.h"

#include <fenv.h>

/* Return whether the loop flagged an invalid operation, which is how those of numpy.linalg fail. */
EXPORT int64_t onnx_array_loop(const Loop *loop, char **operands, const int64_t *lengths, const int64_t *steps) {
    if (fetestexcept(FE_INVALID))
        feclearexcept(FE_INVALID);
    loop->function(operands, lengths, steps, loop->data);
    return fetestexcept(FE_INVALID) != 0;
}
