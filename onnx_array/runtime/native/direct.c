/* The Python module: running kernels without a session, whose overhead is several times a small call's work.
 *
 * A program is 64-bit words, which direct.py writes. Each value has a slot: the arguments, the constants, and
 * then the results of each step. Only the graph's outputs become NumPy arrays.
 */

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <math.h>
#include <stdlib.h>

#include "kernel.h"

enum { MOST_SLOTS = 192, MOST_BUFFERS = 64, ROOM_BYTES = 1 << 14, ALIGNMENT = 64 };
enum { RESHAPE = -1, TEMPORARY = -1, AS_PLANNED = -1 };
static const int64_t MOST_WORK = 50000000; /* Ctrl-C waits for it */

typedef struct {
    void *data;
    const int64_t *sizes;
    int64_t rank, item_size;
} Value;

typedef struct {
    const int64_t *next; /* word of the program */
    int64_t threads, is_small;
    PyObject *empty, *dtypes, *results;
    int64_t value_count, view_count, block_count, sizes_used, room_used;
    Value values[MOST_SLOTS];
    Py_buffer views[MOST_SLOTS];
    void *blocks[MOST_SLOTS];
    int64_t sizes[2 * MAX_SIZES];
    char room[ROOM_BYTES + ALIGNMENT];
} Machine;

static int64_t count_of(const int64_t *sizes, int64_t rank) {
    int64_t count = 1;
    while (rank--)
        count *= sizes[rank];
    return count;
}

static int add_value(Machine *m, Value value) {
    if (m->value_count == MOST_SLOTS)
        return 0;
    m->values[m->value_count++] = value;
    return 1;
}

static Py_buffer *open_array(Machine *m, PyObject *array, int flags) {
    if (m->view_count == MOST_SLOTS || PyObject_GetBuffer(array, &m->views[m->view_count], flags) < 0)
        return NULL;
    return &m->views[m->view_count++];
}

static int add_arrays(Machine *m, PyObject *arrays) {
    for (Py_ssize_t index = 0, count = PyList_Size(arrays); index < count; index++) {
        Py_buffer *view = open_array(m, PyList_GetItem(arrays, index), PyBUF_C_CONTIGUOUS);
        if (!view || !add_value(m, (Value){view->buf, (const int64_t *)view->shape, view->ndim, view->itemsize}))
            return 0;
    }
    return 1;
}

/* Read a rank and that many sizes, of which a -1 takes what is left of `count` elements. */
static int read_shape(Machine *m, int64_t count, Value *value) {
    int64_t rank = *m->next++, *sizes = m->sizes + m->sizes_used, known = count_of(m->next, rank);
    if (m->sizes_used + rank > MAX_SIZES)
        return 0;
    for (int64_t axis = 0; axis < rank; axis++, m->next++)
        sizes[axis] = *m->next < 0 ? count / -known : *m->next;
    m->sizes_used += rank;
    value->sizes = sizes, value->rank = rank;
    return count_of(sizes, rank) == count;
}

/* Words: the slot, and the shape. */
static int reshape(Machine *m) {
    Value value = m->values[*m->next++];
    return read_shape(m, count_of(value.sizes, value.rank), &value) && add_value(m, value);
}

static void *new_temporary(Machine *m, int64_t bytes) {
    char *start = m->room + m->room_used;
    if (bytes <= ROOM_BYTES - m->room_used)
        m->room_used += divide_up(bytes, ALIGNMENT) * ALIGNMENT;
    else if (m->block_count == MOST_SLOTS || !(start = malloc((size_t)bytes + ALIGNMENT)))
        return NULL;
    else
        m->blocks[m->block_count++] = start;
    return start + (0 - (uintptr_t)start) % ALIGNMENT;
}

/* Make an array with `empty(shape, dtype)`. Words: AS_PLANNED, or the shape in which the graph returns it. */
static void *new_result(Machine *m, int64_t index, Value value) {
    if (*m->next == AS_PLANNED)
        m->next++;
    else if (!read_shape(m, count_of(value.sizes, value.rank), &value))
        return NULL;
    PyObject *shape = PyTuple_New(value.rank), *array = NULL;
    for (int64_t axis = 0; shape && axis < value.rank; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(value.sizes[axis]));
    if (shape && !PyErr_Occurred())
        array = PyObject_CallFunctionObjArgs(m->empty, shape, PyTuple_GetItem(m->dtypes, index), NULL);
    Py_XDECREF(shape);
    Py_buffer *view = array && !PyList_SetItem(m->results, index, array) ? open_array(m, array, PyBUF_WRITABLE) : NULL;
    return view ? view->buf : NULL;
}

/* Words: each input's slot; then for each output, TEMPORARY or the index of its result. */
static int launch(Machine *m, const Kernel *kernel) {
    static char never_stop;
    void *data[MOST_BUFFERS + 1];
    int64_t index = 0, *sizes = m->sizes + m->sizes_used, *next = sizes;
    Plan plan;

    if (!kernel || kernel->inputs + kernel->outputs > MOST_BUFFERS || m->sizes_used > MAX_SIZES)
        return 0;
    for (; index < kernel->inputs; next += kernel->ranks[index++]) {
        Value value = m->values[*m->next++];
        if (value.item_size != kernel->item_sizes[index] || value.rank != kernel->ranks[index])
            return 0;
        data[index] = value.data;
        for (int64_t axis = 0; axis < value.rank; axis++)
            next[axis] = value.sizes[axis];
    }
    if (kernel->plan(data, sizes, &plan) || plan.work > MOST_WORK)
        return 0;
    if (!m->is_small && plan.work >= WORK_WORTH_THREADS && plan.extent > kernel->grain)
        return 0;
    for (int64_t buffer = 0; buffer < kernel->inputs + kernel->outputs; buffer++)
        m->sizes_used += kernel->ranks[buffer];
    for (; index < kernel->inputs + kernel->outputs; next += kernel->ranks[index++]) {
        Value value = {NULL, next, kernel->ranks[index], kernel->item_sizes[index]};
        int64_t result = *m->next++;
        double bytes = (double)value.item_size;
        for (int64_t axis = 0; axis < value.rank; axis++)
            bytes *= next[axis] < 0 ? INFINITY : (double)next[axis];
        if (!(bytes < 0x1p48))
            return 0;
        value.data = result == TEMPORARY ? new_temporary(m, (int64_t)bytes) : new_result(m, result, value);
        data[index] = value.data;
        if (!value.data || !add_value(m, value))
            return 0;
    }
    data[index] = &never_stop;

    PyThreadState *waiting = plan.work >= WORK_WORTH_THREADS ? PyEval_SaveThread() : NULL;
    int64_t failure = run_kernel(kernel, data, sizes, plan, m->threads);
    if (waiting)
        PyEval_RestoreThread(waiting);
    return !failure;
}

/* Words: the threads, whether all arrays are known to be small, and the number of arguments and of steps.
 * Each step starts with a kernel's key, or with RESHAPE. */
static int run_program(Machine *m, PyObject *arguments, PyObject *constants) {
    m->threads = *m->next++, m->is_small = *m->next++;
    if (*m->next++ != PyList_Size(arguments) || !add_arrays(m, arguments) || !add_arrays(m, constants))
        return 0;
    for (int64_t steps = *m->next++; steps; steps--) {
        int64_t key = *m->next++;
        if (!(key == RESHAPE ? reshape(m) : launch(m, find_kernel(key))))
            return 0;
    }
    return 1;
}

/* run_directly(program, constants, dtypes of the results, empty, arguments) -> the results, or None.
 * Whatever goes wrong, the caller runs the session instead, which reuses large buffers and explains errors. */
static PyObject *run_directly(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 5 || !PyBytes_Check(args[0]) || !PyList_Check(args[1]) || !PyTuple_Check(args[2]))
        return PyErr_Format(PyExc_TypeError, "run_directly takes bytes, a list, a tuple, a function and arrays");
    static Machine *spare; /* too large for a small stack, and slow to allocate; the GIL guards it */
    Machine *m = spare ? spare : malloc(sizeof *m);
    if (!m)
        return PyErr_NoMemory();
    PyObject *arguments = PyList_Check(args[4]) ? Py_NewRef(args[4]) : PySequence_List(args[4]);
    PyObject *results = PyList_New(PyTuple_Size(args[2]));
    spare = NULL;
    m->next = (const int64_t *)PyBytes_AsString(args[0]);
    m->dtypes = args[2], m->empty = args[3], m->results = results;
    m->value_count = m->view_count = m->block_count = m->sizes_used = m->room_used = 0;

    int ran = arguments && results && run_program(m, arguments, args[1]);
    while (m->view_count)
        PyBuffer_Release(&m->views[--m->view_count]);
    while (m->block_count)
        free(m->blocks[--m->block_count]);
    free(spare);
    spare = m;
    Py_XDECREF(arguments);
    if (ran)
        return results;
    Py_XDECREF(results);
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL;
    PyErr_Clear();
    Py_RETURN_NONE;
}

/* describe_arrays(ndarray, first, arguments) -> `(first, the shapes as bytes, *dtypes)`, a key that is quick to
 * hash; or None unless the arguments are a few arrays of just that class. */
static PyObject *describe_arrays(PyObject *module, PyObject *const *args, Py_ssize_t given) {
    static PyObject *dtype_name;
    Py_ssize_t count = given == 3 ? PyTuple_Size(args[2]) : -1, words[MOST_BUFFERS], used = 0;
    if (count < 0 || !(dtype_name || (dtype_name = PyUnicode_InternFromString("dtype"))))
        return PyErr_Format(PyExc_TypeError, "describe_arrays takes a class, any object and a tuple");
    for (Py_ssize_t index = 0; index < count; index++)
        if ((PyObject *)Py_TYPE(PyTuple_GetItem(args[2], index)) != args[0])
            Py_RETURN_NONE;
    PyObject *key = PyTuple_New(2 + count), *part = key;
    for (Py_ssize_t index = 0; part && index < count; index++) {
        PyObject *array = PyTuple_GetItem(args[2], index);
        Py_buffer view;
        part = NULL;
        if (PyObject_GetBuffer(array, &view, PyBUF_STRIDES) < 0)
            break;
        if (used + view.ndim < MOST_BUFFERS && (part = PyObject_GetAttr(array, dtype_name))) {
            PyTuple_SetItem(key, 2 + index, part);
            words[used++] = view.ndim;
            for (int axis = 0; axis < view.ndim; axis++)
                words[used++] = view.shape[axis];
        }
        PyBuffer_Release(&view);
    }
    if (part && (part = PyBytes_FromStringAndSize((char *)words, used * (Py_ssize_t)sizeof *words))) {
        PyTuple_SetItem(key, 0, Py_NewRef(args[1]));
        PyTuple_SetItem(key, 1, part);
        return key;
    }
    Py_XDECREF(key);
    PyErr_Clear();
    Py_RETURN_NONE;
}

/* catching(handle, function, *arguments) -> `function(*arguments)`, or `handle(exception)` if that raises.
 * A `try` in Python would miss a pending Ctrl-C, which is raised on entering the function that has the `try`. */
static PyObject *catching(PyObject *module, PyObject *args) {
    PyObject *function = PyTuple_GetItem(args, 1), *kind, *error, *traceback;
    PyObject *arguments = function ? PyTuple_GetSlice(args, 2, PyTuple_Size(args)) : NULL;
    PyObject *result = arguments ? PyObject_Call(function, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    if (result || !function)
        return result;
    PyErr_Fetch(&kind, &error, &traceback);
    PyErr_NormalizeException(&kind, &error, &traceback);
    result = PyObject_CallFunctionObjArgs(PyTuple_GetItem(args, 0), error, NULL);
    Py_XDECREF(kind);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return result;
}

static PyMethodDef methods[] = {
    {"catching", catching, METH_VARARGS, NULL},
    {"describe_arrays", (PyCFunction)(void (*)(void))describe_arrays, METH_FASTCALL, NULL},
    {"run_directly", (PyCFunction)(void (*)(void))run_directly, METH_FASTCALL, NULL},
    {NULL},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_shim", NULL, 0, methods};

PyMODINIT_FUNC PyInit__shim(void) { return PyModule_Create(&module); }
