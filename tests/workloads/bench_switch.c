// Fixed work on two threads that share a CPU, and take turns after each job. Arguments: JOBS STEPS.
#include "bench.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

static long jobs, steps;
static sem_t turns[2];

static void take_turns(void *mine)
{
    sem_post(mine == turns ? turns + 1 : turns);
    sem_wait(mine);
}

NAMED static void *worker(void *mine)
{
    sem_wait(mine);
    for (long i = 0; i < jobs; i++)
        run_job(&(struct job){i % PATHS, steps, take_turns, mine});
    sem_post(turns + 1);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    jobs = atol(argv[1]);
    steps = atol(argv[2]);
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    // A woken batch thread preempts no one, so each job ends in exactly one switch.
    if (sched_setaffinity(0, sizeof here, &here) != 0 ||
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) != 0)
        return 1;

    print_start();
    pthread_t threads[2];
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, worker, &turns[i]) != 0)
            return 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    print_end();
    return 0;
}
