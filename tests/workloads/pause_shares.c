// Usage: pause_shares alone|spinning|delegated PAUSES PAUSE_US
//
// Each call of collect spends 70% in mark and 30% in compact. With `spinning`, a second thread
// spins until the pause is over; with `delegated`, it does the work while the first one sleeps.
// Prints the wall time that each of the two functions took.
#include "workload.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t pause_ns, mark_ns, compact_ns;
static atomic_bool collecting;
static sem_t begun, finished;
static enum { ALONE, SPINNING, DELEGATED } mode;

static double steps_per_ns;

static void calibrate(void)
{
    enum { STEPS = 100000 };
    for (int i = 0; i < 50; i++) {
        int64_t start_ns = now_ns();
        compute(STEPS);
        double rate = (double)STEPS / (double)(now_ns() - start_ns);
        steps_per_ns = rate > steps_per_ns ? rate : steps_per_ns;
    }
}

// The work is fixed. A loop until a deadline would often end as a sample's interrupt does, and so
// put the next sample at one spot of what follows.
static inline __attribute__((always_inline)) int64_t work_for(int64_t duration_ns)
{
    int64_t start_ns = now_ns();
    compute((long)((double)duration_ns * steps_per_ns));
    return now_ns() - start_ns;
}

NAMED static void mark(void)
{
    mark_ns += work_for(pause_ns * 7 / 10);
}

NAMED static void compact(void)
{
    compact_ns += work_for(pause_ns * 3 / 10);
}

NAMED static void await_collector(void)
{
    while (atomic_load(&collecting))
        __builtin_ia32_pause();
}

NAMED static void *help(void *unused)
{
    while (sem_wait(&begun) == 0) {
        if (mode == SPINNING) {
            await_collector();
        } else {
            mark();
            compact();
            sem_post(&finished);
        }
    }
    return unused;
}

NAMED static void collect(void)
{
    atomic_store(&collecting, 1);
    if (mode != ALONE)
        sem_post(&begun);
    if (mode == DELEGATED) {
        sem_wait(&finished);
    } else {
        mark();
        compact();
    }
    atomic_store(&collecting, 0);
}

NAMED static void serve(int64_t duration_ns)
{
    work_for(duration_ns);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    mode = !strcmp(argv[1], "spinning")    ? SPINNING
           : !strcmp(argv[1], "delegated") ? DELEGATED
                                           : ALONE;
    pause_ns = atol(argv[3]) * US;
    calibrate();
    sem_init(&begun, 0, 0);
    sem_init(&finished, 0, 0);
    pthread_t helper;
    if (pthread_create(&helper, NULL, help, NULL) != 0)
        return 1;
    unsigned seed = 1;
    for (long i = 0, count = atol(argv[2]); i < count; i++) {
        // Uneven, so that pauses do not keep step with the sampling clock.
        serve(pause_ns * (20 + rand_r(&seed) % 61) / 100);
        collect();
    }
    printf("{\"mark_ns\": %ld, \"compact_ns\": %ld}\n", mark_ns, compact_ns);
    return 0;
}
