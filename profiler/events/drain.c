#include "profiler/events/drain.h"

#include "profiler/events/perf.h"
#include "profiler/events/ring.h"
#include "profiler/events/ring_sizes.h"
#include "profiler/host/clock.h"
#include "profiler/host/priority.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define QUEUE_BYTES ((size_t)48 << 20)
// Each round takes a CPU from someone, and finds its caches cold.
#define ROUND_MS 10
#define CALM_ROUND_MS 50
#define HURRY_NS NS_PER_S
// A record is stamped a moment before it appears in its ring.
#define SETTLE_NS (500 * NS_PER_US)

// A ring, and what it may have lost.
struct cpu_ring {
    struct ring *ring;
    struct drain *drain;
    enum stream stream;
    int64_t whole_ns;    // nothing was lost before this
    struct span overrun; // the last time it was found full; the kernel's count follows later
    struct gap refused;  // what the queue had no room for in this round
};

struct drain {
    GArray *cpus;
    GArray *lasting; // those of them that were online at every look
    size_t ring_bytes[STREAM_COUNT];
    struct cpu_ring *rings[STREAM_COUNT]; // one for each CPU; set once, atomically
    struct queue *queue;
    struct stack_ends *stack_ends;
    bool wakes_for_tasks;
    int64_t newest_task_ns;

    GThread *thread;
    int epoll_fd, ready_fd, stop_fd, hurry_fd, timer_fd;
};

static void take_record(const void *bytes, size_t size, void *data)
{
    struct cpu_ring *from = data;
    struct record record;
    if (!record_decode(bytes, size, stream_layout(from->stream), &record))
        return;
    if (record.type == RECORD_SAMPLE && from->stream != STREAM_PROBES)
        stack_ends_trim(from->drain->stack_ends, &record.hit.capture);

    if (record.type == RECORD_LOST) {
        struct span span = {from->whole_ns, record.time_ns};
        if (span_length(from->overrun) > 0)
            span = from->overrun;
        queue_put_gap(from->drain->queue, &(struct gap){from->stream, span, (int64_t)record.lost});
    } else if (!queue_put(from->drain->queue, from->stream, bytes, &record)) {
        if (from->refused.count++ == 0)
            from->refused.span.start_ns = record.time_ns;
        from->refused.span.end_ns = record.time_ns + 1;
    }
    from->overrun = (struct span){0};
    from->whole_ns = record.time_ns + 1;
    if (from->stream == STREAM_TASKS && record.type != RECORD_FORK && record.type != RECORD_EXIT)
        from->drain->newest_task_ns = MAX(from->drain->newest_task_ns, record.time_ns);
}

static void drain_ring(struct cpu_ring *from)
{
    from->refused = (struct gap){.stream = from->stream};
    // The kernel reports a loss only with the next record that fits. By then the other rings'
    // records from the gap would have been passed on as if nothing were missing.
    if (ring_drain(from->ring, take_record, from)) {
        from->overrun = (struct span){from->whole_ns, clock_now_ns()};
        queue_put_gap(from->drain->queue, &(struct gap){from->stream, from->overrun, 0});
    }
    if (from->refused.count > 0)
        queue_put_gap(from->drain->queue, &from->refused);
}

static void drain_round(struct drain *drain, int64_t horizon_ns)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct cpu_ring *rings = g_atomic_pointer_get(&drain->rings[stream]);
        for (guint i = 0; rings && i < drain->cpus->len; i++)
            drain_ring(&rings[i]);
    }
    queue_publish(drain->queue, horizon_ns);
    eventfd_write(drain->ready_fd, 1);
}

// A timeout would do the same, but the kernel ends one by spinning until its interrupt has returned
// on the other CPU. A hypervisor can make that milliseconds, which this thread takes from the
// target.
static void set_period(struct drain *drain, int period_ms)
{
    struct timespec period = {0, period_ms * NS_PER_MS};
    timerfd_settime(drain->timer_fd, 0, &(struct itimerspec){period, period}, NULL);
}

static gpointer run(gpointer data)
{
    struct drain *drain = data;
    priority_go_first();
    int period_ms = 0;
    for (int64_t horizon_ns = 0, hurried_ns = clock_now_ns();;) {
        struct epoll_event events[64];
        bool held_back = drain->wakes_for_tasks && drain->newest_task_ns >= horizon_ns;
        if (held_back)
            g_usleep(SETTLE_NS / NS_PER_US);
        bool is_calm = !drain->wakes_for_tasks && horizon_ns - hurried_ns >= HURRY_NS;
        int wanted_ms = is_calm ? CALM_ROUND_MS : ROUND_MS;
        if (wanted_ms != period_ms)
            set_period(drain, period_ms = wanted_ms);
        int count = epoll_wait(drain->epoll_fd, events, G_N_ELEMENTS(events), held_back ? 0 : -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == drain->stop_fd)
                return NULL;
            if (events[i].data.fd == drain->hurry_fd)
                hurried_ns = clock_now_ns();
            if (events[i].data.fd == drain->timer_fd)
                eventfd_read(drain->timer_fd, &(eventfd_t){0});
        }
        horizon_ns = clock_now_ns() - SETTLE_NS;
        drain_round(drain, horizon_ns);
    }
}

static void watch(struct drain *drain, int fd)
{
    epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

static void free_rings(struct drain *drain, struct cpu_ring *rings)
{
    for (guint i = 0; rings && i < drain->cpus->len; i++)
        ring_free(rings[i].ring);
    g_free(rings);
}

static bool open_rings(struct drain *drain, enum stream stream, size_t bytes, GError **error)
{
    struct cpu_ring *rings = g_new0(struct cpu_ring, drain->cpus->len);
    size_t wake_bytes = stream == STREAM_TASKS && drain->wakes_for_tasks ? 1 : bytes / 4;
    for (guint i = 0; i < drain->cpus->len; i++) {
        rings[i] = (struct cpu_ring){
            ring_open(g_array_index(drain->cpus, int, i), bytes, wake_bytes, error), drain, stream,
            clock_now_ns()};
        if (!rings[i].ring) {
            free_rings(drain, rings);
            return false;
        }
        watch(drain, ring_fd(rings[i].ring));
    }
    drain->ring_bytes[stream] = bytes;
    g_atomic_pointer_set(&drain->rings[stream], rings);
    return true;
}

// Opens the rings of several streams, halving them all together until they fit.
static bool open_streams(struct drain *drain, const enum stream *streams, size_t count,
                         GError **error)
{
    size_t wanted[STREAM_COUNT];
    memcpy(wanted, drain->ring_bytes, sizeof wanted);
    for (int halvings = 0;; halvings++) {
        g_autoptr(GError) cause = NULL;
        bool smallest = true;
        for (size_t i = 0; i < count; i++) {
            size_t least = ring_sizes_least(streams[i]);
            size_t bytes = MAX(least, wanted[streams[i]] >> halvings);
            smallest = smallest && bytes == least;
            if (!cause)
                open_rings(drain, streams[i], bytes, &cause);
        }
        if (!cause)
            return true;
        // The last stream failed or was not tried. Only at the start, before there is a thread to
        // read them, are there others.
        for (size_t i = 0; i + 1 < count; i++)
            free_rings(drain, g_steal_pointer(&drain->rings[streams[i]]));
        if (smallest || cause->code != STALL_ERROR_NO_MEMORY) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
}

struct drain *drain_start(const struct drain_options *options, GError **error)
{
    struct drain *drain = g_new0(struct drain, 1);
    drain->cpus = perf_online_cpus();
    drain->lasting = g_array_copy(drain->cpus);
    drain->queue = queue_new(QUEUE_BYTES);
    drain->stack_ends = stack_ends_new();
    drain->newest_task_ns = NONE;
    drain->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->stop_fd = eventfd(0, EFD_CLOEXEC);
    watch(drain, drain->stop_fd);
    drain->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    watch(drain, drain->timer_fd);
    drain->hurry_fd = eventfd(0, EFD_CLOEXEC);
    epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, drain->hurry_fd,
              &(struct epoll_event){EPOLLIN | EPOLLET, {.fd = drain->hurry_fd}});
    drain->wakes_for_tasks = !options->hears_all_tasks;
    ring_sizes_choose(drain->ring_bytes, options->sample_bytes, options->rate_hz, drain->cpus->len);

    static const enum stream needed[] = {STREAM_TASKS, STREAM_SWITCHES, STREAM_SAMPLES};
    if (open_streams(drain, needed, G_N_ELEMENTS(needed), error))
        drain->thread = g_thread_try_new("drain", run, drain, error);
    if (drain->thread)
        return drain;
    drain_free(drain);
    return NULL;
}

static void end_thread(struct drain *drain)
{
    eventfd_write(drain->stop_fd, 1);
    if (drain->thread)
        g_thread_join(g_steal_pointer(&drain->thread));
}

void drain_free(struct drain *drain)
{
    if (!drain)
        return;
    end_thread(drain);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        free_rings(drain, drain->rings[stream]);
    queue_free(drain->queue);
    g_free(drain->stack_ends);
    g_array_unref(drain->cpus);
    g_array_unref(drain->lasting);
    close(drain->epoll_fd);
    close(drain->ready_fd);
    close(drain->stop_fd);
    close(drain->hurry_fd);
    close(drain->timer_fd);
    g_free(drain);
}

const GArray *drain_cpus(const struct drain *drain)
{
    return drain->cpus;
}

static int compare_cpus(gconstpointer a, gconstpointer b)
{
    return *(const int *)a - *(const int *)b;
}

bool drain_misses_a_cpu(struct drain *drain)
{
    g_autoptr(GArray) online = perf_online_cpus();
    for (guint i = drain->lasting->len; i-- > 0;)
        if (!g_array_binary_search(online, &g_array_index(drain->lasting, int, i), compare_cpus,
                                   NULL))
            g_array_remove_index(drain->lasting, i);
    return drain->lasting->len < online->len;
}

size_t drain_open_stream(struct drain *drain, enum stream stream, GError **error)
{
    return drain->rings[stream] || open_streams(drain, &stream, 1, error)
               ? drain->ring_bytes[stream]
               : 0;
}

int drain_ring_fd(const struct drain *drain, enum stream stream, guint index)
{
    return ring_fd(drain->rings[stream][index].ring);
}

struct stack_ends *drain_stack_ends(struct drain *drain)
{
    return drain->stack_ends;
}

int drain_fd(const struct drain *drain)
{
    return drain->ready_fd;
}

int drain_hurry_fd(const struct drain *drain)
{
    return drain->hurry_fd;
}

int64_t drain_take(struct drain *drain, const struct feed_reader *reader)
{
    eventfd_t rounds;
    eventfd_read(drain->ready_fd, &rounds);
    return queue_take(drain->queue, reader);
}

// No record followed these overruns, and so no count of what they lost.
static void count_last_losses(struct drain *drain, struct cpu_ring *rings)
{
    for (guint i = 0; rings && i < drain->cpus->len; i++) {
        struct gap gap = {rings[i].stream, rings[i].overrun};
        if (span_length(gap.span) > 0)
            gap.count = (int64_t)ring_claim_lost(rings[i].ring, g_array_index(drain->cpus, int, i));
        if (gap.count > 0)
            queue_put_gap(drain->queue, &gap);
    }
}

void drain_stop(struct drain *drain, int64_t end_ns)
{
    end_thread(drain);
    drain_round(drain, end_ns);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        count_last_losses(drain, drain->rings[stream]);
    queue_publish(drain->queue, end_ns);
}
