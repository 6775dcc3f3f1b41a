/* Threads, atomics and a clock, on Windows and on POSIX. All atomics are sequentially consistent. */

#ifndef ONNX_ARRAY_THREADING_H
#define ONNX_ARRAY_THREADING_H

#include "platform.h"

enum { STACK_BYTES = 8 << 20 };

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

typedef volatile LONG64 Atomic;
static inline int64_t load(Atomic *x) { return InterlockedCompareExchange64(x, 0, 0); }
static inline int64_t exchange(Atomic *x, int64_t value) { return InterlockedExchange64(x, value); }
static inline int64_t fetch_add(Atomic *x, int64_t step) { return InterlockedExchangeAdd64(x, step); }
static inline void relax(void) { YieldProcessor(); }

typedef struct {
    SRWLOCK lock;
    CONDITION_VARIABLE changed;
} Monitor;
#define MONITOR {SRWLOCK_INIT, CONDITION_VARIABLE_INIT}
static inline void enter(Monitor *m) { AcquireSRWLockExclusive(&m->lock); }
static inline void leave(Monitor *m) { ReleaseSRWLockExclusive(&m->lock); }
static inline void sleep_in(Monitor *m) { SleepConditionVariableSRW(&m->changed, &m->lock, INFINITE, 0); }
static inline void wake_one(Monitor *m) { WakeConditionVariable(&m->changed); }

static inline double microseconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return 1e6 * (double)ticks.QuadPart / (double)per_second.QuadPart;
}

#define THREAD_RESULT unsigned __stdcall

static inline int start_thread(unsigned(__stdcall *body)(void *), void *argument) {
    uintptr_t thread = _beginthreadex(NULL, STACK_BYTES, body, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread && CloseHandle((HANDLE)thread);
}

static inline void after_each_fork(void (*in_child)(void)) {}

#else

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

typedef _Atomic int64_t Atomic;
static inline int64_t load(Atomic *x) { return atomic_load(x); }
static inline int64_t exchange(Atomic *x, int64_t value) { return atomic_exchange(x, value); }
static inline int64_t fetch_add(Atomic *x, int64_t step) { return atomic_fetch_add(x, step); }

static inline void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Monitor;
#define MONITOR {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}
static inline void enter(Monitor *m) { pthread_mutex_lock(&m->lock); }
static inline void leave(Monitor *m) { pthread_mutex_unlock(&m->lock); }
static inline void sleep_in(Monitor *m) { pthread_cond_wait(&m->changed, &m->lock); }
static inline void wake_one(Monitor *m) { pthread_cond_signal(&m->changed); }

static inline double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

#define THREAD_RESULT void *

/* The thread leaves the signals that ask a process to do something to Python's threads. */
static inline int start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

static inline void after_each_fork(void (*in_child)(void)) { pthread_atfork(NULL, NULL, in_child); }

#endif
#endif
