// Threads that queue for a lock:
//   convoy KIND [threads=4] [ms=600] [inside=200000] [outside=20000] [locks=1] [after=0] [nap=0]
//               [creep=0] [rest=0] [tour=0]
// `inside` and `outside` are steps of work, with and without the lock. Threads are dealt out among
// `locks`. For the first `after` ms each has a lock to itself, or all go from one to the next of
// `tour` other locks. The holder sleeps for `nap` us, and for `creep` us more with each second that
// passes. Without the lock, a thread sleeps for `rest` us.
#include "locks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREAD_LIMIT 64
#define JITTER_US 100      // a nap is up to this much longer or shorter
#define VISIT_NS (25 * MS) // to each lock of a tour

static struct lock shared_lock, other_locks[THREAD_LIMIT], private_locks[THREAD_LIMIT];
static long threads = 4, ms = 600, inside = 200000, outside = 20000, locks = 1, after, tour;
static long nap, creep, rest;
static int64_t launch_ns;
static atomic_bool is_shared, is_over;

struct worker {
    _Alignas(64) pthread_t thread;
    long index, rounds;
    int64_t wait_cpu_ns, wait_ns, cpu_ns, runqueue_ns;
};

static NAMED void critical_section(void)
{
    compute(inside);
    // Rounds that all took equally long could fall into step with the sampling timer.
    static _Thread_local unsigned seed;
    if (nap)
        sleep_for((nap + rand_r(&seed) % (2 * JITTER_US) - JITTER_US) * US +
                  creep * (now_ns() - launch_ns) / MS);
}

static NAMED void outside_work(void)
{
    compute(outside);
    if (rest)
        sleep_for(rest * US);
}

static struct lock *lock_of(const struct worker *worker)
{
    if (!atomic_load_explicit(&is_shared, memory_order_relaxed))
        return tour ? &other_locks[now_ns() / VISIT_NS % tour] : &private_locks[worker->index];
    return worker->index % locks ? &other_locks[worker->index % locks] : &shared_lock;
}

// Reading the clocks would take longer than a short critical section does.
#define WORKER(name, give)                                                                         \
    static NAMED void *name##_worker(void *data)                                                   \
    {                                                                                              \
        struct worker *worker = data;                                                              \
        const bool is_timed = inside >= 10000 || nap;                                              \
        for (struct node node; !atomic_load(&is_over); worker->rounds++) {                         \
            struct lock *lock = lock_of(worker);                                                   \
            int64_t began_ns = is_timed ? now_ns() : 0, began_cpu_ns = is_timed ? cpu_ns() : 0;    \
            name##_take(lock, &node);                                                              \
            worker->wait_cpu_ns += is_timed ? cpu_ns() - began_cpu_ns : 0;                         \
            worker->wait_ns += is_timed ? now_ns() - began_ns : 0;                                 \
            critical_section();                                                                    \
            give##_give(lock, &node);                                                              \
            outside_work();                                                                        \
        }                                                                                          \
        worker->cpu_ns = cpu_ns();                                                                 \
        worker->runqueue_ns = runqueue_ns();                                                       \
        return NULL;                                                                               \
    }

// clang-format off
#define KINDS(each) \
    each(tas, word) each(ttas, fenced) each(nopause, word) each(cas, word) each(backoff, word) \
    each(delay, fenced) each(yield, word) each(hybrid, word) each(ticket, ticket) each(mcs, mcs) \
    each(spin, spin) each(mutex, mutex) each(rwlock, rwlock) each(futex, futex) each(sleepy, word) \
    each(try, mutex) each(trysleepy, mutex) each(readers, rwlock) each(timed, word)
// clang-format on
KINDS(WORKER)

#define KIND(name, give) {#name, name##_worker},
static const struct kind {
    const char *name;
    void *(*work)(void *);
} kinds[] = {KINDS(KIND)};

static void read_setting(const char *text)
{
    static const struct {
        const char *name;
        long *value;
    } settings[] = {{"threads=", &threads}, {"ms=", &ms},       {"inside=", &inside},
                    {"outside=", &outside}, {"locks=", &locks}, {"after=", &after},
                    {"nap=", &nap},         {"creep=", &creep}, {"rest=", &rest},
                    {"tour=", &tour}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (strncmp(text, settings[i].name, strlen(settings[i].name)) == 0)
            *settings[i].value = strtol(strchr(text, '=') + 1, NULL, 10);
}

int main(int argc, char **argv)
{
    const struct kind *kind = NULL;
    for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof *kinds; i++)
        kind = strcmp(argv[1], kinds[i].name) == 0 ? &kinds[i] : kind;
    for (int i = 2; i < argc; i++)
        read_setting(argv[i]);
    if (!kind || threads > THREAD_LIMIT || tour > THREAD_LIMIT || locks < 1)
        return 2;
    for (int i = 0; kind->work == spin_worker && i < THREAD_LIMIT; i++) {
        pthread_spin_init(&shared_lock.spin, 0);
        pthread_spin_init(&other_locks[i].spin, 0);
        pthread_spin_init(&private_locks[i].spin, 0);
    }
    if (kind->work == readers_worker)
        shared_lock.rwlock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

    static struct worker workers[THREAD_LIMIT];
    launch_ns = now_ns();
    atomic_store(&is_shared, after == 0);
    for (long i = 0; i < threads; i++) {
        workers[i].index = i;
        pthread_create(&workers[i].thread, NULL, kind->work, &workers[i]);
    }
    sleep_for(after * MS);
    int64_t start_ns = now_ns();
    atomic_store(&is_shared, true);
    sleep_for((ms - after) * MS);
    atomic_store(&is_over, true);

    struct worker sum = {0};
    for (long i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        sum.rounds += workers[i].rounds;
        sum.wait_cpu_ns += workers[i].wait_cpu_ns;
        sum.wait_ns += workers[i].wait_ns;
        sum.cpu_ns += workers[i].cpu_ns;
        sum.runqueue_ns += workers[i].runqueue_ns;
    }
    printf("{\"lock\": %zu, \"start_ns\": %ld, \"rounds\": %ld, \"wait_cpu_ns\": %ld, "
           "\"wait_ns\": %ld, \"cpu_ns\": %ld, \"runqueue_ns\": %ld}\n",
           (size_t)&shared_lock, start_ns, sum.rounds, sum.wait_cpu_ns, sum.wait_ns, sum.cpu_ns,
           sum.runqueue_ns);
    return 0;
}
