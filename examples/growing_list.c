// A spin-lock convoy that comes on slowly:  growing_list [SECONDS [--healthy | --slowly]]
//
// Writers hold a lock for a moment to log an event. A reader holds it while it walks a list of
// buffers that never shrinks. A third kind of thread is busier than the reader, and never takes it.
// With --healthy the list stays short, and with --slowly it takes a minute to grow long.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __aarch64__
#define relax() __asm__ volatile("yield")
#else
#define relax() __builtin_ia32_pause()
#endif

#define WRITERS 3
#define BUFFER_LIMIT 4000000

struct buffer {
    struct buffer *next;
    uint64_t events;
};

static atomic_int event_lock;
static atomic_bool is_over;
static struct buffer pool[BUFFER_LIMIT], *buffers;
static size_t buffer_count, buffers_per_walk;

static void nap(long us)
{
    nanosleep(&(struct timespec){us / 1000000, us % 1000000 * 1000}, NULL);
}

__attribute__((noinline)) static void spin_lock(atomic_int *lock)
{
    while (atomic_exchange(lock, 1))
        while (atomic_load(lock))
            relax();
}

static void spin_unlock(atomic_int *lock)
{
    atomic_store_explicit(lock, 0, memory_order_release);
}

__attribute__((noinline)) static void write_event(void)
{
    spin_lock(&event_lock);
    pool[0].events++;
    spin_unlock(&event_lock);
}

static void *writer(void *unused)
{
    while (!atomic_load(&is_over)) {
        write_event();
        nap(1000);
    }
    return unused;
}

__attribute__((noinline)) static uint64_t walk_buffers(void)
{
    uint64_t sum = 0;
    for (const struct buffer *buffer = buffers; buffer; buffer = buffer->next)
        sum = sum * 31 % 1000003 + buffer->events;
    return sum;
}

static void *reader(void *unused)
{
    while (!atomic_load(&is_over)) {
        spin_lock(&event_lock);
        pool[0].events = walk_buffers();
        spin_unlock(&event_lock);
        // Only this thread follows the links, so it may add to them without the lock.
        for (size_t i = 0; i < buffers_per_walk && buffer_count < BUFFER_LIMIT; i++) {
            pool[buffer_count].next = buffers;
            buffers = &pool[buffer_count++];
        }
        nap(10000);
    }
    return unused;
}

static void *compress_logs(void *unused)
{
    for (volatile uint64_t state = 1; !atomic_load(&is_over);)
        state = state * 6364136223846793005U + 1;
    return unused;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 3;
    const char *pace = argc > 2 ? argv[2] : "";
    buffers_per_walk = strcmp(pace, "--healthy") == 0  ? 1
                       : strcmp(pace, "--slowly") == 0 ? 1000
                                                       : 30000;
    pthread_t threads[WRITERS + 2];
    for (int i = 0; i < WRITERS + 2; i++)
        pthread_create(&threads[i], NULL, i == 0 ? reader : i == 1 ? compress_logs : writer, NULL);
    nap((long)(seconds * 1e6));
    atomic_store(&is_over, true);
    for (int i = 0; i < WRITERS + 2; i++)
        pthread_join(threads[i], NULL);
    printf("{\"buffers\": %zu}\n", buffer_count);
    return 0;
}
