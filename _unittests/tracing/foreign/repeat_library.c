/* A custom-operator library for the tests: test.library.Repeat gives a float32 array's elements, flat, each
 * times the attribute `factor`, and all of them twice. */

#include <stdint.h>
#include <stdlib.h>

typedef void *Status;
typedef void (*Entry)(void);

enum { API_VERSION = 17, FLOAT = 1 };

static const Entry *api;

#define API(position, result, ...) ((result (*)(__VA_ARGS__))api[position])
#define create_domain API(26, Status, const char *, void **)
#define add_to_domain API(27, Status, void *, const void *)
#define add_domain API(28, Status, void *, void *)
#define tensor_data API(51, Status, const void *, float **)
#define element_count API(64, Status, const void *, size_t *)
#define describe_tensor API(65, Status, const void *, void **)
#define float_attribute API(85, Status, const void *, const char *, float *)
#define get_input API(90, Status, const void *, size_t, const void **)
#define make_output API(91, Status, void *, size_t, const int64_t *, size_t, void **)
#define release_description API(99, void, void *)

static Status create(const void *op, const void *unused_api, const void *node, void **state) {
    *state = malloc(sizeof(float));
    return float_attribute(node, "factor", *state);
}

static Status compute(void *state, void *context) {
    const void *input;
    void *description, *output;
    float *x, *y;
    size_t count;
    get_input(context, 0, &input);
    describe_tensor(input, &description);
    element_count(description, &count);
    release_description(description);
    int64_t length = 2 * (int64_t)count;
    Status status = make_output(context, 0, &length, 1, &output);
    if (status)
        return status;
    tensor_data(input, &x);
    tensor_data(output, &y);
    for (size_t at = 0; at < count; at++)
        y[at] = y[at + count] = x[at] * *(float *)state;
    return NULL;
}

static const char *name(const void *op) { return "Repeat"; }
static const char *on_the_cpu(const void *op) { return NULL; }
static int is_float(const void *op, size_t index) { return FLOAT; }
static size_t one(const void *op) { return 1; }
static int as_usual(const void *op, size_t index) { return 0; }

static const struct {
    uint32_t version;
    void *entries[24];
} repeat = {
    API_VERSION,
    {[1] = name, on_the_cpu, is_float, one, is_float, one, [8] = free, as_usual, as_usual, as_usual,
     [16] = create, compute},
};

Status RegisterCustomOps(void *options, const Entry *(**get_api)(uint32_t)) {
    static void *domain;
    if (!domain) {
        api = (*get_api)(API_VERSION);
        create_domain("test.library", &domain);
        add_to_domain(domain, &repeat);
    }
    return add_domain(options, domain);
}
