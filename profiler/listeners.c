#include "profiler/listeners.h"

#include "profiler/events/attach.h"
#include "profiler/events/clock.h"
#include "profiler/events/perf.h"
#include "profiler/session_state.h"
#include "profiler/tasks.h"

#include <sys/ioctl.h>

// One opening of a listener's event. Unless it can be paused, shedding ends it and restoring begins
// another: a new period would not reach inherited events, and a uprobe traps until it is closed.
struct opening {
    struct listener *listener;
    GArray *descriptors; // NULL once closed
    GArray *ids;         // uint64_t
    struct span span;    // its records count in here
    bool on;             // the listener has been told so
    int slowdown;
    GHashTable *chosen; // if a thread may have two events: (thread, CPU) -> the id that counts
};

struct listener {
    struct listeners *all;
    struct listener_options options; // with its own copies of the strings
    pid_t only_pid;
    struct opening *current; // NULL while shed, unless it is paused
    bool paused;
    bool closed;
};

struct listeners {
    struct session *session;
    GPtrArray *listeners;
    GPtrArray *openings; // oldest first
    GHashTable *by_id;   // event id -> struct opening
    int64_t next_toggle_ns;
};

static void opening_free(gpointer data)
{
    struct opening *opening = data;
    for (guint i = 0; i < opening->ids->len; i++)
        g_hash_table_remove(opening->listener->all->by_id,
                            GSIZE_TO_POINTER(g_array_index(opening->ids, uint64_t, i)));
    g_clear_pointer(&opening->descriptors, g_array_unref);
    g_clear_pointer(&opening->chosen, g_hash_table_unref);
    g_array_unref(opening->ids);
    g_free(opening);
}

static void listener_free(gpointer data)
{
    struct listener *listener = data;
    g_free((char *)listener->options.name);
    g_free((char *)listener->options.filter);
    g_free(listener);
}

struct listeners *listeners_new(struct session *session)
{
    struct listeners *all = g_new(struct listeners, 1);
    *all = (struct listeners){session, g_ptr_array_new_with_free_func(listener_free),
                              g_ptr_array_new_with_free_func(opening_free),
                              g_hash_table_new(NULL, NULL), INT64_MAX};
    return all;
}

void listeners_free(struct listeners *all)
{
    if (!all)
        return;
    g_ptr_array_unref(all->openings);
    g_ptr_array_unref(all->listeners);
    g_hash_table_unref(all->by_id);
    g_free(all);
}

static uint32_t stack_copy_bytes(const struct listener *listener, size_t ring_bytes)
{
    // With frame pointers, the top of the stack gives the caller of a function that has no frame.
    enum { TOP_BYTES = 256, LEAST_BYTES = 8192, RECORDS_PER_RING = 16 };
    const struct profiler_options *user = listener->all->session->options;
    if (user->call_graph == CALL_GRAPH_FP || user->call_graph == CALL_GRAPH_NONE)
        return TOP_BYTES;
    uint32_t bytes = MIN(user->stack_bytes, MAX(LEAST_BYTES, ring_bytes / RECORDS_PER_RING));
    return listener->options.stack_bytes ? MIN(bytes, listener->options.stack_bytes) : bytes;
}

static struct perf_event_attr complete_attr(const struct listener *listener, size_t ring_bytes)
{
    const struct session *session = listener->all->session;
    const struct listener_options *options = &listener->options;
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
    attr.sample_stack_user = options->stacks ? stack_copy_bytes(listener, ring_bytes) : 0;
    attr.exclude_callchain_kernel = attr.exclude_kernel || call_graph == CALL_GRAPH_NONE;
    // A runtime that switches stacks has callers outside the copy, which only this chain reaches.
    attr.exclude_callchain_user = call_graph == CALL_GRAPH_DWARF || call_graph == CALL_GRAPH_NONE;
    return attr;
}

static bool connect_event(int fd, guint cpu_index, void *data)
{
    struct opening *opening = data;
    const struct listener_options *options = &opening->listener->options;
    const struct session *session = opening->listener->all->session;
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT,
              drain_ring_fd(session->drain, options->stream, cpu_index)) != 0 ||
        (options->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, options->filter) != 0))
        return false;
    g_array_append_val(opening->ids, id);
    g_hash_table_insert(opening->listener->all->by_id, GSIZE_TO_POINTER(id), opening);
    return (session->before_exec && !options->every_cpu) ||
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

static bool open_event(struct listener *listener, GError **error)
{
    struct listeners *all = listener->all;
    struct session *session = all->session;
    size_t ring_bytes = drain_open_stream(session->drain, listener->options.stream, error);
    if (!ring_bytes)
        return false;

    struct opening *opening = g_new(struct opening, 1);
    *opening = (struct opening){.listener = listener,
                                .ids = g_array_new(false, false, sizeof(uint64_t)),
                                .slowdown = session->budget.plan.slowdown};
    const struct attach_options attach = {complete_attr(listener, ring_bytes),
                                          drain_cpus(session->drain), connect_event, opening};
    g_autoptr(GArray) pids = root_pids(session, listener->only_pid);
    int64_t began_ns = clock_now_ns();
    bool overlap = false;
    opening->descriptors = listener->options.every_cpu
                               ? attach_machine(&attach, error)
                               : attach_tree(pids, &attach, &overlap, error);
    if (!opening->descriptors) {
        opening_free(opening);
        return false;
    }

    // Only now does every thread have the event. A fork or an exit is news on its own, though.
    bool tasks = listener->options.stream == STREAM_TASKS;
    opening->span = (struct span){tasks ? began_ns : clock_now_ns(), INT64_MAX};
    opening->chosen = overlap ? g_hash_table_new(NULL, NULL) : NULL;
    g_ptr_array_add(all->openings, opening);
    all->next_toggle_ns = MIN(all->next_toggle_ns, opening->span.start_ns);
    listener->current = opening;
    return true;
}

static void close_event(struct listener *listener)
{
    struct opening *opening = g_steal_pointer(&listener->current);
    if (!opening)
        return;
    listener->paused = false;
    opening->span.end_ns = MIN(opening->span.end_ns, clock_now_ns());
    opening->span.start_ns = MIN(opening->span.start_ns, opening->span.end_ns);
    g_clear_pointer(&opening->descriptors, g_array_unref);
    listener->all->next_toggle_ns = MIN(listener->all->next_toggle_ns, opening->span.start_ns);
}

static void control(const struct opening *opening, unsigned long request)
{
    for (guint i = 0; opening->descriptors && i < opening->descriptors->len; i++)
        ioctl(g_array_index(opening->descriptors, int, i), request, 0);
}

// Between threads that inherited the same events, the kernel switches without stopping the clock's
// timer. Closing any of those events ends that for good, and then each switch costs more than it
// did before the shedding.
static bool can_pause(const struct listener *listener)
{
    const struct listener_options *options = &listener->options;
    return listener->current && options->attr.type == PERF_TYPE_SOFTWARE && !options->every_cpu;
}

static void pause_event(struct listener *listener, bool paused)
{
    struct opening *opening = listener->current;
    if (paused == listener->paused)
        return;
    if (!paused && opening->span.end_ns != INT64_MAX) { // its last records are still to come
        close_event(listener);
        return;
    }
    listener->paused = paused;
    if (paused)
        opening->span.end_ns = clock_now_ns();
    control(opening, paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
    if (!paused)
        opening->span.start_ns = clock_now_ns();
    listener->all->next_toggle_ns = MIN(listener->all->next_toggle_ns, opening->span.start_ns);
}

static bool is_shed(const struct listener *listener)
{
    enum tier tier = listener->options.tier;
    return tier != TIER_SAMPLE_RATE && listener->all->session->budget.plan.shed[tier];
}

struct listener *session_listen(struct session *session, const struct listener_options *options,
                                GError **error)
{
    g_assert(!options->attr.freq);
    struct listener *listener = g_new(struct listener, 1);
    *listener = (struct listener){.all = session->listeners,
                                  .options = *options,
                                  .only_pid = options->only ? (pid_t)options->only->row.pid : 0};
    listener->options.name = g_strdup(options->name);
    listener->options.filter = g_strdup(options->filter);
    if (!is_shed(listener) && !open_event(listener, error)) {
        g_prefix_error(error, "cannot record %s: ", options->name);
        listener_free(listener);
        return NULL;
    }
    g_ptr_array_add(session->listeners->listeners, listener);
    return listener;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    close_event(listener);
    listener->closed = true;
}

GArray *session_count(struct session *session, const struct perf_event_attr *attr, GError **error)
{
    struct attach_options attach = {*attr};
    attach.attr.disabled = attach.attr.enable_on_exec = session->before_exec;
    g_autoptr(GArray) pids = root_pids(session, 0);
    // Counts carry no thread, so one that had two events would be counted twice.
    return attach_tree(pids, &attach, NULL, error);
}

static void toggle(struct opening *opening, bool on, int64_t time_ns)
{
    const struct listener *listener = opening->listener;
    bool changed = opening->on != on;
    opening->on = on;
    if (changed && !listener->closed && listener->options.toggled)
        listener->options.toggled(listener->options.data, on, time_ns);
}

static int64_t toggle_time_ns(const struct opening *opening)
{
    return opening->on ? opening->span.end_ns : opening->span.start_ns;
}

static void run_toggles(struct listeners *all, int64_t time_ns)
{
    // A callback may open or close listeners, so each step looks afresh for the earliest.
    while (all->next_toggle_ns <= time_ns) {
        struct opening *next = NULL;
        for (guint i = 0; i < all->openings->len; i++)
            if (!next || toggle_time_ns(all->openings->pdata[i]) < toggle_time_ns(next))
                next = all->openings->pdata[i];
        all->next_toggle_ns = next ? toggle_time_ns(next) : INT64_MAX;
        if (!next || all->next_toggle_ns > time_ns)
            return;
        toggle(next, !next->on, all->next_toggle_ns);
        if (!next->on && next->descriptors) // paused
            next->span = (struct span){INT64_MAX, INT64_MAX};
        else if (!next->on)
            g_ptr_array_remove(all->openings, next);
    }
}

void listeners_advance(struct listeners *all, int64_t time_ns)
{
    run_toggles(all, time_ns);
    for (guint i = all->listeners->len; i-- > 0;) {
        const struct listener *listener = all->listeners->pdata[i];
        bool unused = listener->closed;
        for (guint n = 0; unused && n < all->openings->len; n++)
            unused = ((const struct opening *)all->openings->pdata[n])->listener != listener;
        if (unused)
            g_ptr_array_remove_index(all->listeners, i);
    }
}

// Of a thread's two events on a CPU, the one that is heard first counts.
static bool is_second_event(struct opening *opening, uint32_t thread_id,
                            const struct record *record)
{
    enum { CHOICE_LIMIT = 1 << 20 }; // threads come and go; choosing again costs a record at most
    gpointer key = GSIZE_TO_POINTER((uint64_t)record->cpu << 32 | (thread_id ^ record->cpu << 22));
    uint64_t chosen = GPOINTER_TO_SIZE(g_hash_table_lookup(opening->chosen, key));
    if (chosen)
        return chosen != record->id;
    if (g_hash_table_size(opening->chosen) >= CHOICE_LIMIT)
        g_hash_table_remove_all(opening->chosen);
    g_hash_table_insert(opening->chosen, key, GSIZE_TO_POINTER(record->id));
    return false;
}

void listeners_deliver(struct listeners *all, const struct record *record)
{
    run_toggles(all, record->time_ns);
    struct opening *opening = g_hash_table_lookup(all->by_id, GSIZE_TO_POINTER(record->id));
    if (!opening || !opening->on || opening->listener->closed)
        return;
    const struct listener_options *options = &opening->listener->options;
    struct session *session = all->session;

    struct live_thread *thread = tasks_thread(session->tasks, record->tid);
    if (!thread && !options->every_cpu && options->stream != STREAM_TASKS) {
        thread = tasks_discover(session->tasks, record->pid, record->tid, record->time_ns);
        if (!thread)
            return;
    }
    if (thread)
        session->cost_ns[options->tier] += options->cost_ns;
    if (thread && opening->chosen && is_second_event(opening, thread->row.id, record))
        return;

    if (options->record) {
        options->record(options->data, thread, record);
    } else if (record->type == PERF_RECORD_SAMPLE) {
        struct hit hit = record->hit;
        hit.period = options->attr.sample_period *
                     (uint64_t)(options->tier == TIER_SAMPLE_RATE ? opening->slowdown : 1);
        options->hit(options->data, thread, &hit);
    }
}

void listeners_follow_plan(struct listeners *all)
{
    for (guint i = 0; i < all->listeners->len; i++) {
        struct listener *listener = all->listeners->pdata[i];
        bool new_rate = listener->options.tier == TIER_SAMPLE_RATE && listener->current &&
                        listener->current->slowdown != all->session->budget.plan.slowdown;
        if (!new_rate && can_pause(listener))
            pause_event(listener, is_shed(listener));
        else if (new_rate || is_shed(listener))
            close_event(listener);

        g_autoptr(GError) error = NULL;
        if (!is_shed(listener) && !listener->closed && !listener->current &&
            !open_event(listener, &error))
            writer_note(all->session->writer, NOTE_WARNING, 0, clock_now_ns(),
                        "Cannot go back to recording %s: %s.", listener->options.name,
                        error->message);
    }
}

bool listeners_have_tier(const struct listeners *all, enum tier tier)
{
    for (guint i = 0; i < all->listeners->len; i++)
        if (((const struct listener *)all->listeners->pdata[i])->options.tier == tier)
            return true;
    return false;
}

void listeners_quiet(struct listeners *all)
{
    for (guint i = 0; i < all->openings->len; i++)
        control(all->openings->pdata[i], PERF_EVENT_IOC_DISABLE);
}

void listeners_end(struct listeners *all, int64_t end_ns)
{
    run_toggles(all, end_ns);
    for (guint i = 0; i < all->openings->len; i++)
        toggle(all->openings->pdata[i], false, end_ns);
}
