// Programs that look somewhat like a convoy, and are not one:  no_convoy KIND [MS]
#include "locks.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 4
#define SCAN_WORDS (1 << 16)

static _Alignas(64) atomic_bool is_over;
static _Alignas(64) atomic_long counter;
static _Alignas(64) atomic_long head;
static _Alignas(64) atomic_long tail;
static _Alignas(64) atomic_int arrived, phase, event;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static sem_t jobs;
static volatile long table[SCAN_WORDS];

static NAMED void do_job(void)
{
    compute(100000);
}

static NAMED void poll_flag(void)
{
    while (!atomic_load(&is_over))
        relax();
}

// The main thread adds a job now and then, or never.
static NAMED void poll_queue(void)
{
    while (!atomic_load(&is_over)) {
        long first = atomic_load(&head);
        if (first == atomic_load(&tail))
            relax();
        else if (atomic_compare_exchange_strong(&head, &first, first + 1))
            do_job();
    }
}

static NAMED void poll_and_yield(void)
{
    while (!atomic_load(&is_over)) {
        if (atomic_exchange(&counter, 0))
            do_job();
        else
            sched_yield();
    }
}

static NAMED void add(void)
{
    while (!atomic_load(&is_over))
        atomic_fetch_add(&counter, 1);
}

static NAMED void add_by_swapping(void)
{
    while (!atomic_load(&is_over))
        for (long old = atomic_load(&counter);
             !atomic_compare_exchange_weak(&counter, &old, old + 1);) {
        }
}

static NAMED void wait_for_condition(void)
{
    pthread_mutex_lock(&mutex);
    while (!atomic_load(&is_over))
        pthread_cond_wait(&has_work, &mutex);
    pthread_mutex_unlock(&mutex);
}

static NAMED void wait_for_semaphore(void)
{
    while (sem_wait(&jobs) == 0 && !atomic_load(&is_over))
        do_job();
}

static NAMED void wait_for_event(void)
{
    for (int seen = atomic_load(&event); !atomic_load(&is_over); seen = atomic_load(&event)) {
        syscall(SYS_futex, &event, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        do_job();
    }
}

static NAMED void meet_at_barrier(void)
{
    for (int mine = 1; !atomic_load(&is_over); mine = !mine) {
        do_job();
        if (atomic_fetch_add(&arrived, 1) == THREADS - 1) {
            atomic_store(&arrived, 0);
            atomic_store(&phase, mine);
        }
        while (atomic_load(&phase) != mine && !atomic_load(&is_over))
            relax();
    }
}

// Each arrival draws a number, as for a ticket lock, and the last of a round ends the generation.
static NAMED void await_generation(void)
{
    while (!atomic_load(&is_over)) {
        do_job();
        long generation = atomic_fetch_add(&counter, 1);
        if (generation % THREADS == THREADS - 1)
            atomic_fetch_add(&head, 1);
        generation /= THREADS;
        while (atomic_load(&head) == generation && !atomic_load(&is_over))
            relax();
    }
}

static NAMED void keep_maximum(void)
{
    for (uint64_t x = 1; !atomic_load(&is_over); x = x * 6364136223846793005U + 1)
        for (long most = atomic_load(&counter);
             most < (long)x && !atomic_compare_exchange_weak(&counter, &most, (long)x);) {
        }
}

// It sleeps both when the queue's lock is held and when the queue is empty.
static NAMED void try_and_rest(void)
{
    while (!atomic_load(&is_over)) {
        bool has_job = false;
        if (pthread_mutex_trylock(&mutex) == 0) {
            has_job = atomic_load(&head) < atomic_load(&tail);
            atomic_fetch_add(&head, has_job);
            pthread_mutex_unlock(&mutex);
        }
        if (has_job)
            do_job();
        else
            usleep(500);
    }
}

static NAMED void calculate(void)
{
    for (uint64_t x = 1; !atomic_load(&is_over); x = x * 6364136223846793005U + 1)
        __asm__ volatile("" : "+r"(x));
}

static NAMED void scan(void)
{
    while (!atomic_load(&is_over))
        for (int i = 0; i < SCAN_WORDS && table[i] == 0; i++) {
        }
}

static const struct kind {
    const char *name;
    void (*work)(void);
    int threads;
    bool is_fed;
} kinds[] = {
    {"flag", poll_flag, 1},
    {"empty-queue", poll_queue, THREADS},
    {"scheduler", poll_queue, THREADS, true},
    {"yielding-scheduler", poll_and_yield, THREADS, true},
    {"counter", add, THREADS},
    {"swapped-counter", add_by_swapping, THREADS},
    {"condition", wait_for_condition, THREADS, true},
    {"semaphore", wait_for_semaphore, THREADS, true},
    {"event", wait_for_event, THREADS, true},
    {"barrier", meet_at_barrier, THREADS},
    {"generation", await_generation, THREADS},
    {"maximum", keep_maximum, THREADS},
    {"resting", try_and_rest, THREADS, true},
    {"compute", calculate, THREADS},
    {"scan", scan, THREADS},
};

static void *run(void *kind)
{
    ((const struct kind *)kind)->work();
    return NULL;
}

static void feed(void)
{
    atomic_fetch_add(&tail, 1);
    atomic_store(&counter, 1);
    sem_post(&jobs);
    atomic_fetch_add(&event, 1);
    syscall(SYS_futex, &event, FUTEX_WAKE_PRIVATE, THREADS, NULL, NULL, 0);
    pthread_mutex_lock(&mutex);
    pthread_cond_broadcast(&has_work);
    pthread_mutex_unlock(&mutex);
}

int main(int argc, char **argv)
{
    const struct kind *kind = NULL;
    for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof *kinds; i++)
        kind = strcmp(argv[1], kinds[i].name) == 0 ? &kinds[i] : kind;
    if (!kind)
        return 2;
    sem_init(&jobs, 0, 0);
    pthread_t threads[THREADS] = {0};
    for (int i = 0; i < kind->threads; i++)
        pthread_create(&threads[i], NULL, run, (void *)kind);
    int64_t end_ns = now_ns() + (argc > 2 ? strtol(argv[2], NULL, 10) : 600) * MS;
    while (now_ns() < end_ns) {
        sleep_for(2 * MS);
        if (kind->is_fed)
            feed();
    }
    atomic_store(&is_over, true);
    for (int i = 0; i < THREADS; i++)
        feed();
    for (int i = 0; i < kind->threads; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
