/* The one custom operator, "Fused", through which onnxruntime calls compiled loops.
 *
 * A node names its kernel by a key into a table that Python fills. Before a kernel touches memory, its
 * operands' dtypes and ranks are checked here, and their sizes by the kernel's own `plan`.
 *
 * onnxruntime's wheel ships no header. Its C API is an append-only table of function pointers, so the few
 * entries that are needed are declared by position.
 */

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "native/pool.h"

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

/* Python's side; shim.py mirrors these */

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
    const int32_t *types, *ranks;
    int64_t (*plan)(void **data, int64_t *sizes, Plan *plan);
    Run run;
} Kernel;

static const Kernel *volatile table[TABLE_SIZE];

EXPORT void set_kernel(int64_t key, const Kernel *kernel) { table[key & (TABLE_SIZE - 1)] = kernel; }

static const Kernel *find_kernel(int64_t key) {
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

static Status open_output(const Call *call, int64_t output, int64_t *sizes, void **data) {
    int64_t index = call->kernel->inputs + output;
    void *tensor;
    TRY(make_output(call->context, (size_t)output, sizes, (size_t)call->kernel->ranks[index], &tensor));
    return open_tensor(call->kernel, index, tensor, data, sizes);
}

/* Return the memory of an output whose sizes only the run tells, or NULL if it is empty or cannot be had.
 * Call it once for each such output, and outside any task. */
EXPORT void *onnx_array_output(void **unused_data, int64_t output, int64_t *sizes) {
    void *data = NULL;
    if (!current_call->status)
        current_call->status = open_output(current_call, output, sizes, &data);
    return data;
}

static int64_t run_kernel(const Kernel *kernel, void **data, const int64_t *sizes, Plan plan, int64_t threads) {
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

/* Running kernels without a session, whose own overhead is several times the work of a small call */

enum { MAX_DIRECT_BUFFERS = 64 };
static const int64_t MOST_DIRECT_WORK = 50000000; /* Ctrl-C waits for it */

/* Make an output with `empty(shape, dtype)`, and append it to `values`. */
static PyObject *new_array(PyObject *empty, const int64_t *sizes, int rank, PyObject *dtype, PyObject *values) {
    PyObject *shape = PyTuple_New(rank), *array = NULL;
    for (int axis = 0; shape && axis < rank; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(sizes[axis]));
    if (shape && !PyErr_Occurred())
        array = PyObject_CallFunctionObjArgs(empty, shape, dtype, NULL);
    Py_XDECREF(shape);
    int failed = !array || PyList_Append(values, array) < 0;
    Py_XDECREF(array);
    return failed ? NULL : array;
}

/* Run one step: `(key, positions of the inputs in values, the outputs' dtypes, the inputs' item sizes,
 * threads, whether its arrays are known to be small)`. */
static int run_directly(PyObject *step, PyObject *values, PyObject *empty) {
    const Kernel *kernel = find_kernel(PyLong_AsLongLong(PyTuple_GetItem(step, 0)));
    PyObject *positions = PyTuple_GetItem(step, 1), *dtypes = PyTuple_GetItem(step, 2);
    const char *item_sizes = PyBytes_AsString(PyTuple_GetItem(step, 3));
    Py_buffer views[MAX_DIRECT_BUFFERS];
    void *data[MAX_DIRECT_BUFFERS + 1];
    int64_t sizes[MAX_SIZES], *next = sizes, opened = 0, failure = 1;
    Plan plan;

    if (!kernel || kernel->inputs + kernel->outputs > MAX_DIRECT_BUFFERS)
        return 0;
    while (opened < kernel->inputs) {
        PyObject *array = PyList_GetItem(values, PyLong_AsSsize_t(PyTuple_GetItem(positions, opened)));
        Py_buffer *view = &views[opened];
        if (!array || PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS) < 0)
            goto release;
        int fits = view->ndim == kernel->ranks[opened] && view->itemsize == item_sizes[opened];
        data[opened++] = view->buf;
        if (!fits)
            goto release;
        for (int axis = 0; axis < view->ndim; axis++)
            *next++ = view->shape[axis];
    }
    if (kernel->plan(data, sizes, &plan) || plan.work > MOST_DIRECT_WORK)
        goto release;
    if (plan.work >= WORK_WORTH_THREADS && plan.extent > kernel->grain && PyTuple_GetItem(step, 5) != Py_True)
        goto release;
    for (int64_t output = 0; output < kernel->outputs; output++) {
        if (!is_known(next, kernel->ranks[opened]))
            goto release;
        PyObject *array = new_array(empty, next, kernel->ranks[opened], PyTuple_GetItem(dtypes, output), values);
        if (!array || PyObject_GetBuffer(array, &views[opened], PyBUF_WRITABLE) < 0)
            goto release;
        data[opened] = views[opened].buf;
        next += kernel->ranks[opened++];
    }
    data[opened] = &never;

    int64_t threads = PyLong_AsLongLong(PyTuple_GetItem(step, 4));
    PyThreadState *waiting = plan.work >= WORK_WORTH_THREADS ? PyEval_SaveThread() : NULL;
    failure = run_kernel(kernel, data, sizes, plan, threads);
    if (waiting)
        PyEval_RestoreThread(waiting);
release:
    while (opened)
        PyBuffer_Release(&views[--opened]);
    return !failure;
}

/* run_steps(steps, values, empty) -> whether all ran. A step that is no tuple is called with `values`.
 * Whatever goes wrong, the caller runs the session instead, which reuses large buffers and explains errors. */
static PyObject *run_steps(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 3 || !PyTuple_Check(args[0]) || !PyList_Check(args[1]))
        return PyErr_Format(PyExc_TypeError, "run_steps takes a tuple, a list and a function");
    int ran = 1;
    for (Py_ssize_t index = 0; ran && index < PyTuple_Size(args[0]); index++) {
        PyObject *step = PyTuple_GetItem(args[0], index);
        if (PyTuple_Check(step)) {
            ran = run_directly(step, args[1], args[2]);
        } else {
            PyObject *none = PyObject_CallFunctionObjArgs(step, args[1], NULL);
            ran = none != NULL;
            Py_XDECREF(none);
        }
    }
    if (!ran && PyErr_Occurred()) {
        if (!PyErr_ExceptionMatches(PyExc_Exception))
            return NULL;
        PyErr_Clear();
    }
    return PyBool_FromLong(ran);
}

static PyMethodDef methods[] = {{"run_steps", (PyCFunction)(Entry)run_steps, METH_FASTCALL, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_shim", NULL, 0, methods};

PyMODINIT_FUNC PyInit__shim(void) { return PyModule_Create(&module); }
