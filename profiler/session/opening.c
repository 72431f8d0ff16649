#include "profiler/session/opening.h"

#include "profiler/events/attach.h"
#include "profiler/host/clock.h"
#include "profiler/session/state.h"

#include <sys/ioctl.h>

static uint32_t stack_copy_bytes(const struct profiler_options *user,
                                 const struct listener_options *options, size_t ring_bytes)
{
    // With frame pointers, the top of the stack gives the caller of a function that has no frame.
    enum { TOP_BYTES = 256, LEAST_BYTES = 8192, RECORDS_PER_RING = 16 };
    if (user->call_graph == CALL_GRAPH_FP || user->call_graph == CALL_GRAPH_NONE)
        return TOP_BYTES;
    uint32_t bytes = MIN(user->stack_bytes, MAX(LEAST_BYTES, ring_bytes / RECORDS_PER_RING));
    return options->stack_bytes ? MIN(bytes, options->stack_bytes) : bytes;
}

static struct perf_event_attr complete_attr(const struct session *session,
                                            const struct listener_options *options,
                                            size_t ring_bytes)
{
    struct perf_event_attr attr = options->attr;
    attr.sample_type = stream_layout(options->stream);
    attr.sample_id_all = 1;
    attr.disabled = 1;
    attr.enable_on_exec = session->before_exec && !options->every_cpu;
    if (options->tier == TIER_SAMPLE_RATE)
        attr.sample_period *= (uint64_t)session->budget.plan.slowdown;
    if (attr.sample_type == LAYOUT_LIGHT)
        return attr;

    enum call_graph call_graph = options->stacks ? session->options->call_graph : CALL_GRAPH_NONE;
    attr.sample_regs_user = arch.perf_mask;
    attr.sample_stack_user =
        options->stacks ? stack_copy_bytes(session->options, options, ring_bytes) : 0;
    attr.exclude_callchain_kernel = attr.exclude_kernel || call_graph == CALL_GRAPH_NONE;
    // A runtime that switches stacks has callers outside the copy, which only this chain reaches.
    attr.exclude_callchain_user = call_graph == CALL_GRAPH_DWARF || call_graph == CALL_GRAPH_NONE;
    return attr;
}

struct connection {
    const struct session *session;
    const struct listener_options *options;
    GArray *ids;
};

static bool connect_event(int fd, guint cpu_index, void *data)
{
    const struct connection *to = data;
    const struct listener_options *options = to->options;
    int ring_fd = drain_ring_fd(to->session->drain, options->stream, cpu_index);
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) != 0 ||
        (options->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, options->filter) != 0))
        return false;
    g_array_append_val(to->ids, id);
    return (to->session->before_exec && !options->every_cpu) ||
           ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

// Where to look for threads. Orphans are among the known processes, and no longer descendants.
static GArray *root_pids(const struct session *session, pid_t only_pid)
{
    GArray *pids = g_array_new(false, false, sizeof(pid_t));
    pid_t first = only_pid ? only_pid : session->pid;
    g_array_append_val(pids, first);
    const GPtrArray *processes = session_processes(session);
    for (guint i = 0; !only_pid && i < processes->len; i++) {
        pid_t pid = (pid_t)((const struct live_process *)processes->pdata[i])->row.pid;
        if (pid != first)
            g_array_append_val(pids, pid);
    }
    return pids;
}

struct opening *opening_new(struct session *session, const struct listener_options *options,
                            pid_t only_pid, GError **error)
{
    size_t ring_bytes = drain_open_stream(session->drain, options->stream, error);
    if (!ring_bytes)
        return NULL;

    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
    struct connection connection = {session, options, ids};
    const struct attach_options attach = {complete_attr(session, options, ring_bytes),
                                          drain_cpus(session->drain), connect_event, &connection};
    g_autoptr(GArray) pids = root_pids(session, only_pid);
    int64_t began_ns = clock_now_ns();
    bool overlap = false;
    GArray *descriptors = options->every_cpu ? attach_machine(&attach, error)
                                             : attach_tree(pids, &attach, &overlap, error);
    if (!descriptors)
        return NULL;

    struct opening *opening = g_new(struct opening, 1);
    *opening = (struct opening){
        .descriptors = descriptors,
        .ids = g_steal_pointer(&ids),
        // Only now does every thread have the event. A fork or an exit is news on its own, though.
        .span = {options->stream == STREAM_TASKS ? began_ns : clock_now_ns(), INT64_MAX},
        .period = attach.attr.sample_period,
        .slowdown = session->budget.plan.slowdown,
        .chosen = overlap ? g_hash_table_new(NULL, NULL) : NULL,
    };
    return opening;
}

void opening_free(struct opening *opening)
{
    if (!opening)
        return;
    g_clear_pointer(&opening->descriptors, g_array_unref);
    g_clear_pointer(&opening->chosen, g_hash_table_unref);
    g_array_unref(opening->ids);
    g_free(opening);
}

void opening_close(struct opening *opening)
{
    int64_t now_ns = clock_now_ns();
    opening->span.end_ns = MIN(opening->span.end_ns, now_ns);
    opening->span.start_ns = MIN(opening->span.start_ns, opening->span.end_ns);
    g_clear_pointer(&opening->descriptors, g_array_unref);
}

void opening_enable(const struct opening *opening, bool enable)
{
    for (guint i = 0; opening->descriptors && i < opening->descriptors->len; i++)
        ioctl(g_array_index(opening->descriptors, int, i),
              enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool opening_is_duplicate(struct opening *opening, uint32_t thread_id, const struct record *record)
{
    enum { CHOICE_LIMIT = 1 << 20 }; // threads come and go; choosing again costs a record at most
    if (!opening->chosen)
        return false;
    // GLib hashes the low half alone, so the CPU is mixed into that too.
    gpointer key = GSIZE_TO_POINTER((uint64_t)record->cpu << 32 | (thread_id ^ record->cpu << 22));
    uint64_t chosen = GPOINTER_TO_SIZE(g_hash_table_lookup(opening->chosen, key));
    if (chosen)
        return chosen != record->id;
    if (g_hash_table_size(opening->chosen) >= CHOICE_LIMIT)
        g_hash_table_remove_all(opening->chosen);
    g_hash_table_insert(opening->chosen, key, GSIZE_TO_POINTER(record->id));
    return false;
}

GArray *session_count(struct session *session, const struct perf_event_attr *attr, GError **error)
{
    struct attach_options attach = {*attr};
    attach.attr.disabled = attach.attr.enable_on_exec = session->before_exec;
    g_autoptr(GArray) pids = root_pids(session, 0);
    // Counts carry no thread, so one that had two events would be counted twice.
    return attach_tree(pids, &attach, NULL, error);
}
