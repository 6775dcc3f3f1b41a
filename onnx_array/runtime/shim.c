/* The one custom operator, "Fused", through which onnxruntime calls compiled loops.
 *
 * A node names its kernel by a key into a table that Python fills. Before a kernel touches memory, its
 * operands' dtypes and ranks are checked here, and their sizes by the kernel's own `plan`.
 *
 * onnxruntime's wheel ships no header. Its C API is an append-only table of function pointers, so the few
 * entries that are needed are declared by position.
 */

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "native/kernel.h"

/* onnxruntime's side */

enum { API_VERSION = 17, FAIL = 1, VARIADIC = 2 };

typedef void *Status; /* NULL means success */
typedef void (*Entry)(void);

typedef struct {
    const Entry *(*get_api)(uint32_t version);
} ApiBase;

static const Entry *api;

#define API(position, result, ...) ((result (*)(__VA_ARGS__))api[position])
#define create_status API(0, Status, int, const char *)
#define create_domain API(26, Status, const char *, void **)
#define add_to_domain API(27, Status, void *, const void *)
#define add_domain API(28, Status, void *, void *)
#define tensor_data API(51, Status, const void *, void **)
#define element_type API(60, Status, const void *, int *)
#define rank_of API(61, Status, const void *, size_t *)
#define sizes_of API(62, Status, const void *, int64_t *, size_t)
#define describe_tensor API(65, Status, const void *, void **)
#define int_attribute API(86, Status, const void *, const char *, int64_t *)
#define input_count API(88, Status, const void *, size_t *)
#define output_count API(89, Status, const void *, size_t *)
#define get_input API(90, Status, const void *, size_t, const void **)
#define make_output API(91, Status, void *, size_t, const int64_t *, size_t, void **)
#define release_description API(99, void, void *)

#define TRY(call)                \
    do {                         \
        Status status_ = (call); \
        if (status_)             \
            return status_;      \
    } while (0)

/* Python's side */

static const Kernel *volatile table[TABLE_SIZE];

EXPORT void set_kernel(int64_t key, const Kernel *kernel) { table[key & (TABLE_SIZE - 1)] = kernel; }

const Kernel *find_kernel(int64_t key) {
    const Kernel *kernel = table[key & (TABLE_SIZE - 1)];
    return kernel && kernel->key == key ? kernel : NULL;
}

/* A kernel that runs a whole loop gives up once this thread's flag is set. */
static char never;
static THREAD_LOCAL char *stop_flag = &never;

EXPORT void set_stop_flag(char *flag) { stop_flag = flag; }

/* Running a node */

typedef struct {
    int64_t key, threads;
} Attributes;

typedef struct {
    const Kernel *kernel;
    void *context;
    Status status; /* of an output that could not be made */
} Call;

static THREAD_LOCAL Call *current_call;

static Status report(int64_t failure) {
    char message[48];
    snprintf(message, sizeof message, "failure %lld", (long long)(failure - 1));
    return create_status(FAIL, message);
}

/* Check a tensor against what the kernel expects of buffer `index`, and find its data and its sizes. */
static Status open_tensor(const Kernel *kernel, int64_t index, const void *tensor, void **data, int64_t *sizes) {
    void *description;
    int type = 0;
    size_t rank = 0;
    TRY(describe_tensor(tensor, &description));
    Status status = element_type(description, &type);
    if (!status)
        status = rank_of(description, &rank);
    if (!status && (type != kernel->types[index] || rank != (size_t)kernel->ranks[index]))
        status = create_status(FAIL, "an operand has another dtype or rank than its loop was compiled for");
    if (!status)
        status = sizes_of(description, sizes, rank);
    release_description(description);
    return status ? status : tensor_data(tensor, data);
}

static int is_known(const int64_t *sizes, int rank) {
    while (rank--)
        if (sizes[rank] < 0)
            return 0;
    return 1;
}

/* As NumPy does for its arrays. Without them, a pass down the columns of a large one misses the TLB at each row. */
static void prefer_huge_pages(void *data, const Kernel *kernel, int64_t index, const int64_t *sizes) {
#ifdef MADV_HUGEPAGE
    uintptr_t huge_page = 1 << 21, bytes = kernel->item_sizes[index];
    for (int axis = 0; axis < kernel->ranks[index]; axis++)
        bytes *= (uintptr_t)sizes[axis];
    uintptr_t start = ((uintptr_t)data + huge_page - 1) & -huge_page, end = ((uintptr_t)data + bytes) & -huge_page;
    if (start < end)
        madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
}

static Status open_output(const Call *call, int64_t output, int64_t *sizes, void **data) {
    int64_t index = call->kernel->inputs + output;
    void *tensor;
    TRY(make_output(call->context, (size_t)output, sizes, (size_t)call->kernel->ranks[index], &tensor));
    TRY(open_tensor(call->kernel, index, tensor, data, sizes));
    prefer_huge_pages(*data, call->kernel, index, sizes);
    return NULL;
}

/* Return the memory of an output whose sizes only the run tells, or NULL if it is empty or cannot be had.
 * Call it once for each such output, and outside any task. */
EXPORT void *onnx_array_output(void **unused_data, int64_t output, int64_t *sizes) {
    void *data = NULL;
    if (!current_call->status)
        current_call->status = open_output(current_call, output, sizes, &data);
    return data;
}

int64_t run_kernel(const Kernel *kernel, void **data, const int64_t *sizes, Plan plan, int64_t threads) {
    int64_t before = allow_threads(threads);
    int64_t failure = onnx_array_share(kernel->run, data, sizes, plan.extent, plan.work, kernel->grain);
    allow_threads(before);
    return failure;
}

static Status compute(void *state, void *context) {
    const Attributes *attributes = state;
    const Kernel *kernel = find_kernel(attributes->key);
    Call call = {kernel, context, NULL}, *outer = current_call;
    void *data[MAX_BUFFERS + 1];
    int64_t sizes[MAX_SIZES], *next = sizes, index = 0;
    size_t inputs, outputs;
    Plan plan;

    if (!kernel)
        return create_status(FAIL, "this process has no such loop");
    TRY(input_count(context, &inputs));
    TRY(output_count(context, &outputs));
    size_t ignored = inputs - (size_t)kernel->inputs; /* codegen/fused.py may put one in front */
    if (ignored > 1 || outputs != (size_t)kernel->outputs)
        return create_status(FAIL, "the node has other operands than its loop was compiled for");

    for (; index < kernel->inputs; next += kernel->ranks[index++]) {
        const void *tensor;
        TRY(get_input(context, ignored + (size_t)index, &tensor));
        TRY(open_tensor(kernel, index, tensor, &data[index], next));
    }
    int64_t failure = kernel->plan(data, sizes, &plan);
    if (failure)
        return report(failure);
    for (size_t output = 0; output < outputs; output++, next += kernel->ranks[index++]) {
        data[index] = NULL;
        if (is_known(next, kernel->ranks[index]))
            TRY(open_output(&call, (int64_t)output, next, &data[index]));
    }
    data[index] = stop_flag;

    current_call = &call;
    failure = run_kernel(kernel, data, sizes, plan, attributes->threads);
    current_call = outer;
    return call.status ? call.status : failure ? report(failure) : NULL;
}

/* The operator's description */

static Status create(const void *op, const void *unused_api, const void *node, void **state) {
    Attributes attributes;
    TRY(int_attribute(node, "key", &attributes.key));
    TRY(int_attribute(node, "threads", &attributes.threads));
    if (!(*state = malloc(sizeof attributes)))
        return create_status(FAIL, "bad_alloc");
    *(Attributes *)*state = attributes;
    return NULL;
}

static const char *name(const void *op) { return "Fused"; }
static const char *provider(const void *op) { return NULL; /* the CPU */ }
static size_t one_formal(const void *op) { return 1; }
static int variadic(const void *op, size_t index) { return VARIADIC; }
static int unconstrained(const void *op, size_t index) { return 0; }
static int at_least_one(const void *op) { return 1; }
static int mixed_types(const void *op) { return 0; }

static const struct {
    uint32_t version;
    void *create_without_status;
    const char *(*name)(const void *);
    const char *(*provider)(const void *);
    int (*input_type)(const void *, size_t);
    size_t (*input_formals)(const void *);
    int (*output_type)(const void *, size_t);
    size_t (*output_formals)(const void *);
    void *compute_without_status;
    void (*destroy)(void *);
    int (*input_kind)(const void *, size_t);
    int (*output_kind)(const void *, size_t);
    int (*input_memory)(const void *, size_t);
    int (*fewest_inputs)(const void *);
    int (*inputs_share_type)(const void *);
    int (*fewest_outputs)(const void *);
    int (*outputs_share_type)(const void *);
    Status (*create)(const void *, const void *, const void *, void **);
    Status (*compute)(void *, void *);
    void *later_versions[8];
} fused = {
    .version = API_VERSION,
    .name = name,
    .provider = provider,
    .input_type = unconstrained,
    .input_formals = one_formal,
    .output_type = unconstrained,
    .output_formals = one_formal,
    .destroy = free,
    .input_kind = variadic,
    .output_kind = variadic,
    .input_memory = unconstrained,
    .fewest_inputs = at_least_one,
    .inputs_share_type = mixed_types,
    .fewest_outputs = at_least_one,
    .outputs_share_type = mixed_types,
    .create = create,
    .compute = compute,
};

/* shim.py makes the first call under a lock, so that later ones only read. */
EXPORT Status RegisterCustomOps(void *options, const ApiBase *base) {
    static void *domain;
    if (!domain) {
        api = base->get_api(API_VERSION);
        TRY(create_domain("onnx_array", &domain));
        TRY(add_to_domain(domain, &fused));
    }
    return add_domain(options, domain);
}
