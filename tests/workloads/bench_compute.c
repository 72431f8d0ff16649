// Fixed work on two threads, spread evenly over the call paths. Arguments: JOBS STEPS.
#include "bench.h"

#include <pthread.h>
#include <stdlib.h>

static long jobs, steps;

NAMED static void *worker(void *unused)
{
    for (long i = 0; i < jobs; i++)
        run_job(&(struct job){.path = i % PATHS, .steps = steps});
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    jobs = atol(argv[1]);
    steps = atol(argv[2]);
    print_start();
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, worker, NULL) != 0)
            return 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    print_end();
    return 0;
}
