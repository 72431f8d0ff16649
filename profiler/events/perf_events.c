#include "profiler/events/perf_events.h"

#include "profiler/events/attach.h"
#include "profiler/events/perf.h"
#include "profiler/events/pmu.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

static struct drain *drain_of(const struct feed *feed)
{
    return ((const struct ring_feed *)feed)->drain;
}

static struct perf_event_attr event_of(const struct hook *hook)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    switch (hook->type) {
    case HOOK_TASKS:
        attr.exclude_kernel = attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
        return attr;
    case HOOK_NAMES:
        attr.exclude_kernel = attr.task = attr.comm = attr.comm_exec = 1;
        return attr;
    case HOOK_SWITCHES:
        attr.exclude_kernel = attr.context_switch = 1;
        return attr;
    case HOOK_KERNEL_CODE:
        attr.ksymbol = 1;
        return attr;
    case HOOK_CPU_CLOCK:
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.exclude_idle = 1;
        break;
    case HOOK_SWITCH_OUT: // it happens in the kernel: with exclude_kernel it opens and never fires
        attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        break;
    case HOOK_TRACEPOINT:
    case HOOK_ANCHOR:
        attr = (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = hook->tracepoint};
        break;
    case HOOK_BREAKPOINT:
        attr = (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                        .bp_type = HW_BREAKPOINT_X,
                                        .bp_addr = hook->address,
                                        .bp_len = sizeof(long)};
        break;
    case HOOK_COUNTER:
        attr = hook->counter->attr;
        break;
    case HOOK_PROGRAM:
    case HOOK_UPROBES:
        attr.config = PERF_COUNT_SW_BPF_OUTPUT;
        break;
    }
    attr.sample_period = MAX(hook->period, 1);
    attr.exclude_kernel = hook->user_only || hook->type == HOOK_BREAKPOINT;
    return attr;
}

static struct perf_event_attr attr_for(const struct feed_request *request, size_t ring_bytes)
{
    enum { LEAST_BYTES = 8192, RECORDS_PER_RING = 16 };
    struct perf_event_attr attr = event_of(&request->hook);
    attr.sample_type = stream_layout(request->stream);
    attr.sample_id_all = attr.disabled = 1;
    attr.enable_on_exec = request->from_exec;
    attr.inherit_thread = request->pids && !request->children;
    if (attr.sample_type == LAYOUT_LIGHT)
        return attr;

    enum call_graph call_graph = request->call_graph;
    attr.sample_regs_user = arch.perf_mask;
    attr.sample_stack_user =
        MIN(request->stack_bytes, MAX(LEAST_BYTES, ring_bytes / RECORDS_PER_RING));
    attr.exclude_callchain_kernel = attr.exclude_kernel || call_graph == CALL_GRAPH_NONE;
    // A runtime that switches stacks has callers outside the copy, which only this chain reaches.
    attr.exclude_callchain_user = call_graph == CALL_GRAPH_DWARF || call_graph == CALL_GRAPH_NONE;
    return attr;
}

struct connection {
    const struct drain *drain;
    const struct feed_request *request;
    const struct perf_setup *setup;
    GArray *ids;
};

static bool connect_event(int fd, guint cpu_index, void *data)
{
    const struct connection *to = data;
    const struct feed_request *request = to->request;
    const char *filter = request->hook.filter;
    int ring_fd = drain_ring_fd(to->drain, request->stream, cpu_index);
    int cpu = g_array_index(drain_cpus(to->drain), int, cpu_index);
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) != 0 ||
        (filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) != 0) ||
        (to->setup && !to->setup->call(fd, cpu, to->setup->data)))
        return false;
    g_array_append_val(to->ids, id);
    return request->from_exec || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

bool perf_events_open(struct perf_events *events, struct drain *drain,
                      const struct feed_request *request, const struct perf_setup *setup,
                      GError **error)
{
    size_t ring_bytes = drain_open_stream(drain, request->stream, error);
    if (!ring_bytes)
        return false;

    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
    const struct attach_options attach = {attr_for(request, ring_bytes), drain_cpus(drain),
                                          connect_event,
                                          &(struct connection){drain, request, setup, ids}};
    g_autoptr(GArray) pids = request->pids ? g_array_copy((GArray *)request->pids) : NULL;
    bool overlap = false;
    GArray *descriptors =
        pids ? attach_tree(pids, &attach, &overlap, error) : attach_machine(&attach, error);
    if (!descriptors)
        return false;

    // Between threads that inherited the same events, the kernel switches without stopping the
    // clock's timer. Closing any of those events ends that for good, and then each switch costs
    // more than it did before. A uprobe, though, traps until it is closed.
    bool can_pause = pids && attach.attr.type == PERF_TYPE_SOFTWARE;
    *events = (struct perf_events){{g_steal_pointer(&ids), overlap, can_pause, !pids}, descriptors};
    return true;
}

void ring_feed_enable(G_GNUC_UNUSED struct feed *feed, struct subscription *subscription, bool on)
{
    const GArray *descriptors = ((struct perf_events *)subscription)->descriptors;
    for (guint i = 0; i < descriptors->len; i++)
        ioctl(g_array_index(descriptors, int, i),
              on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void ring_feed_unsubscribe(G_GNUC_UNUSED struct feed *feed, struct subscription *subscription)
{
    g_array_unref(((struct perf_events *)subscription)->descriptors);
    g_array_unref(subscription->ids);
    g_free(subscription);
}

int64_t ring_feed_take(struct feed *feed, const struct feed_reader *reader)
{
    return drain_take(drain_of(feed), reader);
}

void ring_feed_stop(struct feed *feed, int64_t end_ns)
{
    drain_stop(drain_of(feed), end_ns);
}

bool ring_feed_misses_a_cpu(struct feed *feed)
{
    return drain_misses_a_cpu(drain_of(feed));
}

void ring_feed_learn_stack_end(struct feed *feed, pid_t tid, uint64_t entry_sp)
{
    stack_ends_learn(drain_stack_ends(drain_of(feed)), tid, entry_sp);
}

void ring_feed_free(struct feed *feed)
{
    drain_free(drain_of(feed));
    g_free(feed);
}

bool ring_feed_start(struct ring_feed *feed, const struct drain_options *options, GError **error)
{
    perf_make_descriptor_room();
    if (!(feed->drain = drain_start(options, error)))
        return false;
    feed->feed.fd = drain_fd(feed->drain);
    feed->feed.hurry_fd = drain_hurry_fd(feed->drain);
    return true;
}
