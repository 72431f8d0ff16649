// A small service that stalls, for tools/quickstart.
//
// Its collector stops the world twenty times, for 2 ms of work each. The worker looks for that
// request between jobs, but some jobs are long, and while it finishes one the world waits.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NAMED __attribute__((noinline))

static pthread_barrier_t stopped, resumed;
static atomic_bool stop_requested, long_job_is_due, long_job_has_begun, finished;

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// A macro, so that the time is the caller's own.
#define WORK_FOR(duration_us)                                                                      \
    for (int64_t end_us = now_us() + (duration_us); now_us() < end_us;)                            \
        for (int i = 0; i < 10000; i++)                                                            \
    __asm__ volatile("")

static NAMED void serve_request(void)
{
    WORK_FOR(100);
}

static NAMED void compress_log(void)
{
    long_job_has_begun = true;
    WORK_FOR(40000);
}

static NAMED void mark_and_sweep(void)
{
    WORK_FOR(2000);
}

// The sync phase.
static NAMED void wait_for_threads(void)
{
    stop_requested = true;
    pthread_barrier_wait(&stopped);
    stop_requested = false;
}

// The pause.
static NAMED void collect(void)
{
    wait_for_threads();
    mark_and_sweep();
    pthread_barrier_wait(&resumed);
}

static void *worker(void *unused)
{
    while (!finished) {
        if (atomic_exchange(&long_job_is_due, false))
            compress_log();
        serve_request();
        if (stop_requested) {
            pthread_barrier_wait(&stopped);
            pthread_barrier_wait(&resumed);
        }
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&stopped, NULL, 2);
    pthread_barrier_init(&resumed, NULL, 2);
    pthread_create(&thread, NULL, worker, NULL);
    for (int i = 1; i <= 20; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 90000000}, NULL);
        if (i % 4 == 0) {
            long_job_is_due = true;
            while (!atomic_exchange(&long_job_has_begun, false))
                serve_request();
        }
        collect();
    }
    finished = true;
    return pthread_join(thread, NULL);
}
