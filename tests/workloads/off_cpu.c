// Threads that are off the CPU for known reasons.
//
//   nap SLEEP_US WORK_US ROUNDS   each round sleeps in ask_database, a quarter as long in
//                                 write_log, and computes
//   idle THREADS                  sleeps in wait_for_orders for ever
//   chatter SLEEP_US ROUNDS       naps while two more threads switch as fast as they can
//   serve THREADS ROUNDS          each round sleeps for 9.5 ms and needs 0.5 ms of CPU
//   flood ROUNDS                  one thread sleeps in wait_for_orders; at a line on stdin, two
//                                 others take that many turns; it ends with stdin
//   burn CPU_MS                   needs that much CPU
//   count CPU_MS                  the same, with hardly a system call
//   brood CHILDREN CPU_US         makes children in turn, each of which needs that much CPU
#include "workload.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static long first, second, third;
static int64_t main_ns;                        // when main began
static _Thread_local int64_t queued_before_ns; // before that

static void print_thread(void)
{
    printf("{\"runqueue_ns\": %ld, \"cpu_ns\": %ld, \"main_ns\": %ld, \"now_ns\": %ld}\n",
           runqueue_ns() - queued_before_ns, cpu_ns(), main_ns, now_ns());
}

NAMED static void ask_database(int64_t duration_ns)
{
    sleep_for(duration_ns);
}

NAMED static void write_log(int64_t duration_ns)
{
    sleep_for(duration_ns);
}

NAMED static void use_cpu(int64_t duration_ns)
{
    for (int64_t end_ns = cpu_ns() + duration_ns; cpu_ns() < end_ns;)
        compute(20000);
}

static void nap(int64_t sleep_ns, int64_t work_ns, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        int64_t queued_ns = runqueue_ns(), start_ns = now_ns();
        ask_database(sleep_ns);
        int64_t end_ns = now_ns();
        printf("{\"start_ns\": %ld, \"end_ns\": %ld, \"runqueue_ns\": %ld}\n", start_ns, end_ns,
               runqueue_ns() - queued_ns);
        write_log(sleep_ns / 4);
        use_cpu(work_ns);
    }
}

NAMED static void *wait_for_orders(void *started)
{
    pthread_barrier_wait(started);
    pause();
    return NULL;
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, function, argument) != 0)
        exit(1);
    return thread;
}

static void idle(long threads)
{
    pthread_barrier_t started;
    pthread_barrier_init(&started, NULL, threads + 1);
    for (long i = 0; i < threads; i++)
        start(wait_for_orders, &started);
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    pause();
}

static sem_t turns[2];

NAMED static void *chatter(void *mine)
{
    sem_t *other = mine == turns ? turns + 1 : turns;
    while (sem_wait(mine) == 0)
        sem_post(other);
    return NULL;
}

static void flood(long rounds)
{
    static pthread_barrier_t started;
    pthread_barrier_init(&started, NULL, 2);
    start(wait_for_orders, &started);
    pthread_barrier_wait(&started);
    start(chatter, &turns[0]);
    getchar();
    for (long i = 0; i < rounds; i++) {
        sem_post(&turns[0]);
        sem_wait(&turns[1]);
    }
    puts("done");
    fflush(stdout);
    getchar();
}

static void brood(long children, int64_t work_ns)
{
    for (long i = 0; i < children; i++) {
        if (fork() == 0) {
            use_cpu(work_ns);
            _exit(0);
        }
        wait(NULL);
    }
}

NAMED static void *serve(void *unused)
{
    for (long i = 0; i < second; i++) {
        sleep_for(9500 * US);
        use_cpu(500 * US);
    }
    print_thread();
    return unused;
}

int main(int argc, char **argv)
{
    queued_before_ns = runqueue_ns();
    main_ns = now_ns();
    const char *mode = argc > 1 ? argv[1] : "";
    first = argc > 2 ? atol(argv[2]) : 0;
    second = argc > 3 ? atol(argv[3]) : 0;
    third = argc > 4 ? atol(argv[4]) : 0;
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    if (strcmp(mode, "nap") == 0) {
        nap(first * US, second * US, third);
    } else if (strcmp(mode, "idle") == 0) {
        idle(first);
    } else if (strcmp(mode, "chatter") == 0) {
        sem_post(&turns[0]);
        start(chatter, &turns[0]);
        start(chatter, &turns[1]);
        nap(first * US, 2 * MS, second);
    } else if (strcmp(mode, "serve") == 0 && first <= 16) {
        pthread_t threads[16];
        long count = first;
        for (long i = 0; i < count; i++)
            threads[i] = start(serve, NULL);
        for (long i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
        print_thread();
    } else if (strcmp(mode, "burn") == 0) {
        use_cpu(first * MS);
        print_thread();
    } else if (strcmp(mode, "count") == 0) {
        while (cpu_ns() < first * MS)
            compute(2000000);
        print_thread();
    } else if (strcmp(mode, "flood") == 0) {
        flood(first);
    } else if (strcmp(mode, "brood") == 0) {
        brood(first, second * US);
    } else {
        return 2;
    }
    return 0;
}
