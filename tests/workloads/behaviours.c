// Does one thing after another: behaviours THREADS NAME:MILLISECONDS...
// Prints when each began and ended.
#include "workload.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_THREADS = 64, STREAM_BYTES = 512 << 20, BLOCK_BYTES = 1 << 20, MAP_BYTES = 64 << 10 };

static char *buffer; // several times any last-level cache
static atomic_llong streamed_bytes;

static NAMED void parse(void)
{
    compute(100000);
}

static NAMED void render(void)
{
    compute(100000);
}

// Half in each function, in turns that are too short to be phases.
static NAMED void mixed(void)
{
    for (int64_t end_ns = now_ns() + 30 * MS; now_ns() < end_ns;)
        parse();
    for (int64_t end_ns = now_ns() + 30 * MS; now_ns() < end_ns;)
        render();
}

// The same code as `parse`, for a fifth of the time.
static NAMED void light(void)
{
    for (int64_t end_ns = cpu_ns() + 2 * MS; cpu_ns() < end_ns;)
        parse();
    sleep_for(8 * MS);
}

static NAMED void churn_mappings(void)
{
    char *map = mmap(NULL, MAP_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (map == MAP_FAILED || munmap(map, MAP_BYTES) != 0)
        abort();
}

static char *next_block(void)
{
    return buffer + atomic_fetch_add(&streamed_bytes, BLOCK_BYTES) % STREAM_BYTES;
}

// Stores that pass the caches by: the most traffic that one core can make.
static NAMED void flood(void)
{
    typedef long long pair __attribute__((vector_size(16)));
    pair *block = (pair *)next_block();
    for (size_t i = 0; i < BLOCK_BYTES / sizeof *block; i++)
        __asm__ volatile("movntdq %1, %0" : "=m"(block[i]) : "x"((pair){1, 1}));
}

static const struct behaviour {
    const char *name;
    void (*step)(void);
} behaviours[] = {{"parse", parse}, {"render", render},       {"mixed", mixed},
                  {"light", light}, {"mmap", churn_mappings}, {"flood", flood}};

static const struct behaviour *current;
static int64_t deadline_ns;

static void *work(void *unused)
{
    while (now_ns() < deadline_ns)
        current->step();
    return unused;
}

static const struct behaviour *find(const char *word)
{
    for (size_t i = 0; i < sizeof behaviours / sizeof *behaviours; i++) {
        size_t length = strlen(behaviours[i].name);
        if (strncmp(word, behaviours[i].name, length) == 0 && word[length] == ':')
            return &behaviours[i];
    }
    fprintf(stderr, "unknown behaviour: %s\n", word);
    exit(2);
}

static void fill_buffer(void)
{
    buffer = aligned_alloc(2 << 20, STREAM_BYTES);
    if (!buffer)
        abort();
    madvise(buffer, STREAM_BYTES, MADV_HUGEPAGE);
    memset(buffer, 1, STREAM_BYTES);
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    for (int i = 2; i < argc && !buffer; i++)
        if (find(argv[i])->step == flood)
            fill_buffer();
    puts("ready");
    fflush(stdout);

    for (int i = 2; i < argc; i++) {
        pthread_t threads[MOST_THREADS];
        int64_t start_ns = now_ns();
        current = find(argv[i]);
        deadline_ns = start_ns + strtol(strchr(argv[i], ':') + 1, NULL, 10) * MS;
        for (long n = 0; n < count; n++)
            pthread_create(&threads[n], NULL, work, NULL);
        for (long n = 0; n < count; n++)
            pthread_join(threads[n], NULL);
        printf("{\"name\": \"%s\", \"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 "}\n",
               current->name, start_ns, now_ns());
        fflush(stdout);
    }
    return 0;
}
