// Usage: pause_parking broadcast|relocking|polling PAUSES WORK_US
//
// Workers stop for `collect` on one condition variable, and each arrival broadcasts, which wakes
// those that have stopped already. With `relocking` they give up the mutex between waits; with
// `polling` the collector looks every 500 us instead of waiting to be woken.
//
// In each pause one worker is 40 ms late, by turns computing, sleeping and waiting on a condition
// variable of its own, and another is 28 ms late. A further thread takes no part, and computes and
// sleeps by turns. Prints each pause's last arrival, and by how much it was the last.
#include "workload.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 4 };
enum job { JOB_NONE, JOB_COMPUTE, JOB_SLEEP, JOB_WAIT, JOB_SHORTER };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool stop_requested;
static atomic_int parked, jobs_begun, jobs[WORKERS];
static bool relocking, polling;
static int64_t work_ns;
static struct arrival {
    int64_t time_ns;
    int tid;
    const char *job;
} arrivals[WORKERS];

NAMED static void compress_log(void)
{
    compute_for(40 * MS);
}

NAMED static void query_database(void)
{
    sleep_for(40 * MS);
}

NAMED static void await_reply(void)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    int64_t end_ns = now_ns() + 40 * MS;
    pthread_mutex_lock(&own);
    pthread_cond_clockwait(&never, &own, CLOCK_MONOTONIC,
                           &(struct timespec){end_ns / (1000 * MS), end_ns % (1000 * MS)});
    pthread_mutex_unlock(&own);
}

NAMED static void read_file(void)
{
    sleep_for(28 * MS);
}

NAMED static void park(struct arrival *arrival, const char *job)
{
    *arrival = (struct arrival){now_ns(), gettid(), job};
    pthread_mutex_lock(&mutex);
    parked++;
    pthread_cond_broadcast(&changed);
    while (stop_requested) {
        pthread_cond_wait(&changed, &mutex);
        if (relocking) {
            pthread_mutex_unlock(&mutex);
            compute(2000);
            pthread_mutex_lock(&mutex);
        }
    }
    parked--;
    pthread_mutex_unlock(&mutex);
}

NAMED static void *serve(void *my_job)
{
    static const struct {
        void (*run)(void);
        const char *name;
    } kinds[] = {{NULL, "serve"},
                 {compress_log, "compress_log"},
                 {query_database, "query_database"},
                 {await_reply, "await_reply"},
                 {read_file, "read_file"}};
    for (;;) {
        enum job job = atomic_exchange((atomic_int *)my_job, JOB_NONE);
        if (job) {
            jobs_begun++;
            kinds[job].run();
        } else {
            compute_for(100 * US);
            sleep_for(3 * MS);
        }
        if (stop_requested)
            park(&arrivals[(atomic_int *)my_job - jobs], kinds[job].name);
    }
    return NULL;
}

NAMED static void *stand_by(void *unused)
{
    for (;;) {
        compute_for(3 * MS);
        sleep_for(8 * MS);
    }
    return unused;
}

NAMED static void wait_for_threads(void)
{
    stop_requested = true;
    while (polling && parked < WORKERS)
        sleep_for(500 * US);
    pthread_mutex_lock(&mutex);
    while (parked < WORKERS)
        pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
}

NAMED static void collect(void)
{
    wait_for_threads();
    compute_for(work_ns);
    pthread_mutex_lock(&mutex);
    stop_requested = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static int latest_first(const void *left, const void *right)
{
    const struct arrival *a = left, *b = right;
    return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    relocking = !strcmp(argv[1], "relocking");
    polling = !strcmp(argv[1], "polling");
    work_ns = atol(argv[3]) * US;
    pthread_t thread;
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&thread, NULL, serve, &jobs[i]);
    pthread_create(&thread, NULL, stand_by, NULL);
    for (int i = 0; i < atoi(argv[2]); i++) {
        do
            sleep_for(15 * MS);
        while (parked);
        jobs_begun = 0;
        jobs[i % WORKERS] = JOB_COMPUTE + i % 3;
        jobs[(i + 1) % WORKERS] = JOB_SHORTER;
        while (jobs_begun < 2)
            sleep_for(500 * US);
        int64_t start_ns = now_ns();
        collect();
        int64_t end_ns = now_ns();
        qsort(arrivals, WORKERS, sizeof *arrivals, latest_first);
        printf("{\"start_ns\": %ld, \"end_ns\": %ld, \"tid\": %d, \"function\": \"%s\", "
               "\"lead_ns\": %ld}\n",
               start_ns, end_ns, arrivals[0].tid, arrivals[0].job,
               arrivals[0].time_ns - arrivals[1].time_ns);
    }
    return 0;
}
