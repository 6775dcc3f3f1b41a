/* One job runs at a time. Its caller works on it too, and offers seats to as many helpers as it may use.
 * Helpers start when they are first wanted, and never end. */

#include "pool.h"

#include "threading.h"

/* A task is long enough to hide the cost of taking it. */
enum { WORK_PER_TASK = 60000, MOST_TASKS = 256, MOST_QUEUES = 16 };
/* Long enough to stay awake from one kernel to the next, and from one call to the next in a Python loop. */
enum { SPIN_MICROSECONDS = 100 };

/* A thread empties its own queue first, so that successive kernels find their data in its cache. */
typedef struct {
    Atomic next;
    int64_t end;
    char rest_of_cache_line[48];
} Queue;

typedef struct {
    Run run;
    void **data;
    const int64_t *sizes;
    int64_t extent, share, queue_count;
    Queue queues[MOST_QUEUES];
    int64_t failures[MOST_TASKS];
} Job;

typedef struct {
    Monitor idle, finishing;
    Atomic is_taken, seats, busy_helpers, sleeping_helpers, is_caller_asleep;
    Job *job;
    int64_t helpers;
} Pool;

static Pool pool = {MONITOR, MONITOR};
static THREAD_LOCAL int64_t allowed = 1;

int64_t allow_threads(int64_t count) {
    int64_t before = allowed;
    allowed = count;
    return before;
}

int64_t allowed_threads(void) { return allowed; }

static void do_tasks(Job *job, int64_t thread) {
    for (int64_t visited = 0; visited < job->queue_count; visited++) {
        Queue *queue = &job->queues[(thread + visited) % job->queue_count];
        for (int64_t task; (task = fetch_add(&queue->next, 1)) < queue->end;) {
            int64_t begin = task * job->share, end = begin + smaller(job->share, job->extent - begin);
            job->failures[task] = job->run(job->data, job->sizes, begin, end);
        }
    }
}

static int has_seats(void) { return load(&pool.seats) > 0; }
static int have_all_left(void) { return !load(&pool.busy_helpers); }

static void wait_until(int (*holds)(void), Monitor *monitor, Atomic *sleepers) {
    for (double start = microseconds(); microseconds() - start < SPIN_MICROSECONDS;)
        for (int spin = 0; spin < 32; spin++, relax())
            if (holds())
                return;
    enter(monitor);
    fetch_add(sleepers, 1);
    while (!holds())
        sleep_in(monitor);
    fetch_add(sleepers, -1);
    leave(monitor);
}

static void wake(Monitor *monitor, Atomic *sleepers, int64_t most) {
    int64_t count = smaller(load(sleepers), most);
    if (count > 0) {
        enter(monitor); /* by now, each that was counted waits */
        leave(monitor);
    }
    while (count-- > 0)
        wake_one(monitor);
}

/* Each thread that joins wakes two more, so that none spends long on waking. */
static void wake_helpers(void) { wake(&pool.idle, &pool.sleeping_helpers, smaller(load(&pool.seats), 2)); }

static THREAD_RESULT help(void *number) {
    for (;;) {
        wait_until(has_seats, &pool.idle, &pool.sleeping_helpers);
        fetch_add(&pool.busy_helpers, 1); /* first, so that the job outlives a seat that is won */
        if (fetch_add(&pool.seats, -1) > 0) {
            wake_helpers();
            do_tasks(pool.job, (intptr_t)number);
        }
        if (fetch_add(&pool.busy_helpers, -1) == 1)
            wake(&pool.finishing, &pool.is_caller_asleep, 1);
    }
    return 0;
}

static void forget_helpers(void) { pool = (Pool){MONITOR, MONITOR}; }

/* Where the system has no more threads to give, fewer do the work. */
static void start_helpers(int64_t wanted) {
    static int watches_forks;
    if (!watches_forks)
        after_each_fork(forget_helpers);
    watches_forks = 1;
    while (pool.helpers < wanted && start_thread(help, (void *)(intptr_t)(pool.helpers + 1)))
        pool.helpers++;
}

static void run_with_helpers(Job *job, int64_t tasks, int64_t threads) {
    job->queue_count = smaller(threads, MOST_QUEUES);
    for (int64_t index = 0; index < job->queue_count; index++) {
        exchange(&job->queues[index].next, tasks * index / job->queue_count);
        job->queues[index].end = tasks * (index + 1) / job->queue_count;
    }
    start_helpers(threads - 1);
    pool.job = job;
    exchange(&pool.seats, threads - 1);
    wake_helpers();
    do_tasks(job, 0);
    exchange(&pool.seats, 0);
    wait_until(have_all_left, &pool.finishing, &pool.is_caller_asleep);
}

int64_t onnx_array_share(Run run, void **data, const int64_t *sizes, int64_t extent, int64_t work, int64_t grain) {
    if (extent <= 0)
        return 0;
    if (work < WORK_WORTH_THREADS || extent <= grain || allowed < 2 || exchange(&pool.is_taken, 1))
        return run(data, sizes, 0, extent);

    Job job = {run, data, sizes, extent};
    job.share = divide_up(divide_up(extent, smaller(work / WORK_PER_TASK, MOST_TASKS)), grain) * grain;
    int64_t tasks = divide_up(extent, job.share), threads = allow_threads(1);
    run_with_helpers(&job, tasks, smaller(threads, tasks));
    allow_threads(threads);
    exchange(&pool.is_taken, 0);

    for (int64_t task = 0; task < tasks; task++)
        if (job.failures[task])
            return job.failures[task];
    return 0;
}

typedef struct {
    Item item;
    void *context;
} Items;

static int64_t run_items(void **data, const int64_t *unused_sizes, int64_t begin, int64_t end) {
    const Items *items = (const Items *)data;
    int64_t failure = 0;
    while (begin < end && !failure)
        failure = items->item(items->context, begin++);
    return failure;
}

int64_t share_items(Item item, void *context, int64_t count, int64_t work) {
    Items items = {item, context};
    return onnx_array_share(run_items, (void **)&items, NULL, count, work, 1);
}
