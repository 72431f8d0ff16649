// A canary for the latency of memory, which needs no hardware counter: it times loads that must go
// to DRAM, and beside them arithmetic that never does. A slower CPU lengthens both, and slower
// memory only the first.
#include "profiler/arch/arch.h"
#include "profiler/events/pmu.h"
#include "profiler/host/files.h"
#include "profiler/session/session.h"
#include "profiler/sources/polling.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    BUFFER_BYTES = 2 << 20, // one huge page, where the kernel grants it: no misses in the TLB
    // A burst is timed in laps and gives their median, so that an interrupt spoils nothing.
    LAPS = 5,
    LEAST_LAPS = 3,
    LAP_LOADS = 48,
    LAP_STEPS = 1000,
    LINES = 20 * LAP_LOADS, // bursts take them in turn
    MOST_NODES = 64,
};
// A request may wait behind a burst, so where memory is very slow it is cut short.
#define BURST_NS (60 * NS_PER_US)

// Cache lines scattered over a buffer, each of which points to the next.
struct chain {
    void *buffer;
    void **lines[LINES];
    int next_line;
};

struct canary {
    struct writer *writer; // NULL if the canary is off
    // By NUMA node. The recorder may move between them, and remote memory would pass for slow.
    struct chain *chains[MOST_NODES];
    int node_count; // those on which the recorder may run
    struct series latency, control, nodes;
};

static struct chain *chain_new(void)
{
    enum { SLOT_BYTES = 2048, SLOTS = BUFFER_BYTES / SLOT_BYTES }; // beyond prefetchers' reach
    G_STATIC_ASSERT((int)LINES <= (int)SLOTS);
    struct chain *chain = g_new0(struct chain, 1);
    chain->buffer = g_aligned_alloc(1, BUFFER_BYTES, BUFFER_BYTES);
    madvise(chain->buffer, BUFFER_BYTES, MADV_HUGEPAGE);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < LINES; i++) {
        int line = g_rand_int_range(random, 0, SLOT_BYTES / CACHE_LINE_BYTES);
        int other = g_rand_int_range(random, 0, i + 1);
        chain->lines[i] =
            (void **)((char *)chain->buffer + i * SLOT_BYTES + line * CACHE_LINE_BYTES);
        void **swapped = chain->lines[other];
        chain->lines[other] = chain->lines[i];
        chain->lines[i] = swapped;
    }
    for (int i = 0; i < LINES; i++)
        *chain->lines[i] = chain->lines[(i + 1) % LINES];
    return chain;
}

// A sanitizer's own loads would be timed too.
__attribute__((no_sanitize("address", "undefined"))) static double time_loads(void **line)
{
    int64_t start_ns = clock_now_ns();
    for (int i = 0; i < LAP_LOADS; i++)
        line = *(void *volatile *)line;
    return (double)(clock_now_ns() - start_ns) / LAP_LOADS;
}

// Each step waits for the last, so a busy sibling thread hardly slows it.
static double time_steps(void)
{
    int64_t start_ns = clock_now_ns();
    uint64_t x = 3;
    for (int i = 0; i < LAP_STEPS; i++) {
        x = x * x + 1;
        __asm__ volatile("" : "+r"(x));
    }
    return (double)(clock_now_ns() - start_ns) / LAP_STEPS;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(count - 1) / 2];
}

// Both are 0 if it could not be timed.
struct burst {
    double load_ns, step_ns;
};

static struct burst time_burst(struct canary *self)
{
    unsigned node = 0;
    if (getcpu(NULL, &node) != 0 || node >= MOST_NODES)
        return (struct burst){0};
    if (!self->chains[node])
        self->chains[node] = chain_new(); // its pages come from the node that touches them first
    struct chain *chain = self->chains[node];

    double loads_ns[LAPS], steps_ns[LAPS];
    size_t laps = 0;
    for (int64_t end_ns = clock_now_ns() + BURST_NS;
         laps < LEAST_LAPS || (laps < LAPS && clock_now_ns() < end_ns); laps++) {
        void ***lines = &chain->lines[chain->next_line];
        chain->next_line = (chain->next_line + LAP_LOADS) % LINES;
        for (int i = 0; i < LAP_LOADS; i++)
            arch_flush(lines[i]);
        arch_fence();
        steps_ns[laps] = time_steps();
        loads_ns[laps] = time_loads(lines[0]);
    }
    return (struct burst){median(loads_ns, laps), median(steps_ns, laps)};
}

static void canary_tick(void *data, int64_t now_ns)
{
    struct canary *self = data;
    struct burst burst = {0};
    if (self->writer)
        HOST_ASSIGN(burst, time_burst(self), "canary");
    if (burst.load_ns == 0)
        return;
    polling_put_value(self->writer, &self->latency, now_ns, burst.load_ns);
    polling_put_value(self->writer, &self->control, now_ns, burst.step_ns);
    if (self->node_count > 1)
        polling_put_value(self->writer, &self->nodes, now_ns, self->node_count);
}

// Each CPU's folder in sysfs has a link to its node.
static int count_nodes(void)
{
    cpu_set_t allowed;
    bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    g_autofree char *pattern =
        g_strconcat(pmu_sysfs(), "/devices/system/cpu/cpu[0-9]*/node[0-9]*", NULL);
    g_auto(GStrv) links = host_glob(pattern);
    uint64_t nodes = 0;
    for (char **link = links; *link; link++) {
        const char *cpu = g_strrstr(*link, "/cpu") + strlen("/cpu");
        const char *node = g_strrstr(cpu, "/node") + strlen("/node");
        if (!is_known || CPU_ISSET(g_ascii_strtoull(cpu, NULL, 10), &allowed))
            nodes |= UINT64_C(1) << g_ascii_strtoull(node, NULL, 10) % MOST_NODES;
    }
    return __builtin_popcountll(nodes);
}

static void *canary_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    struct canary *self = g_new0(struct canary, 1);
    self->writer = session_options(session)->canary ? session_writer(session) : NULL;
    self->latency = self->control = (struct series){.unit = "ns", .kind = SERIES_GAUGE, .scale = 1};
    self->latency.name = SERIES_CANARY_LATENCY;
    self->control.name = SERIES_CANARY_CONTROL;
    self->nodes = (struct series){.name = SERIES_CANARY_NODES, .kind = SERIES_GAUGE, .scale = 1};
    self->node_count = (int)HOST_NUMBER(count_nodes(), 0, "memory nodes");
    return self;
}

static void canary_free(void *data)
{
    struct canary *self = data;
    for (int node = 0; node < MOST_NODES; node++) {
        if (self->chains[node])
            g_aligned_free(self->chains[node]->buffer);
        g_free(self->chains[node]);
    }
    g_free(self);
}

const struct source_class canary_source = {
    .open = canary_open,
    .tick = canary_tick,
    .tick_ns = POLL_PERIOD_NS,
    .free = canary_free,
};
