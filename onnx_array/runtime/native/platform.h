/* What differs between compilers. */

#ifndef ONNX_ARRAY_PLATFORM_H
#define ONNX_ARRAY_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#define INTERNAL
#else
#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#endif

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#define ALWAYS_INLINE __forceinline
#else
#define THREAD_LOCAL _Thread_local
#define ALWAYS_INLINE inline __attribute__((always_inline))
#endif

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

#endif
