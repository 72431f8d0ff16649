// Usage: pause_hang asleep|running|sync|deep|tail
//
// Prints "ready" and serves. At a line of input it enters `collect` (or `collect_later`, for
// `tail`) and prints "paused" from inside. It stays there until the next line, then prints
// "resumed" and serves on. It hangs asleep in the work phase, computing there, waiting for a worker
// that is in a long call, asleep under more stack than is copied, or asleep in a function that the
// pause jumps to.
#include "workload.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static const char *mode;
static atomic_int lines;
static sem_t line_came, stopped, resumed;

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

NAMED static void flush_heap(void)
{
    say("paused");
    sem_wait(&line_came);
    compute(1);
}

NAMED static void mark_forever(void)
{
    say("paused");
    while (lines < 2)
        compute(5000);
}

NAMED static int mark_deeply(int depth)
{
    volatile char frame[1024] = {0};
    if (depth == 0)
        flush_heap();
    return depth == 0 ? 0 : mark_deeply(depth - 1) + frame[depth];
}

NAMED static void wait_for_threads(void)
{
    say("paused");
    sem_wait(&stopped);
    compute(1);
}

NAMED static void collect(void)
{
    if (!strcmp(mode, "sync"))
        wait_for_threads();
    else if (!strcmp(mode, "running"))
        mark_forever();
    else if (!strcmp(mode, "deep"))
        mark_deeply(100);
    else
        flush_heap();
    compute_for(5 * MS);
    sem_post(&resumed);
    compute(1);
}

NAMED static void collect_later(void)
{
    compute(100);
    flush_heap();
}

NAMED static void query_database(void)
{
    sem_wait(&line_came);
    compute(1);
}

NAMED static void *work(void *unused)
{
    query_database();
    sem_post(&stopped);
    sem_wait(&resumed);
    return unused;
}

NAMED static void *read_input(void *unused)
{
    while (getchar() != EOF)
        if (++lines == 2)
            sem_post(&line_came);
    return unused;
}

NAMED static void serve(void)
{
    compute_for(200 * US);
    sleep_for(5 * MS);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    mode = argv[1];
    sem_init(&line_came, 0, 0);
    sem_init(&stopped, 0, 0);
    sem_init(&resumed, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, read_input, NULL);
    if (!strcmp(mode, "sync"))
        pthread_create(&thread, NULL, work, NULL);
    say("ready");
    while (!lines)
        serve();
    if (!strcmp(mode, "tail"))
        collect_later();
    else
        collect();
    say("resumed");
    for (;;)
        serve();
}
