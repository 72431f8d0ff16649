#include "profiler/session/listeners.h"

#include "profiler/host/clock.h"
#include "profiler/session/opening.h"
#include "profiler/session/state.h"
#include "profiler/session/tasks.h"

// Unless its event can be paused, shedding ends a listener's opening and restoring begins another:
// a new period would not reach inherited events, and a uprobe traps until it is closed.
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

static void drop_opening(gpointer data)
{
    struct opening *opening = data;
    for (guint i = 0; i < opening->ids->len; i++)
        g_hash_table_remove(opening->listener->all->by_id,
                            GSIZE_TO_POINTER(g_array_index(opening->ids, uint64_t, i)));
    opening_free(opening);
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
                              g_ptr_array_new_with_free_func(drop_opening),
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

static bool open_event(struct listener *listener, GError **error)
{
    struct listeners *all = listener->all;
    struct opening *opening =
        opening_new(all->session, &listener->options, listener->only_pid, error);
    if (!opening)
        return false;
    opening->listener = listener;
    for (guint i = 0; i < opening->ids->len; i++)
        g_hash_table_insert(all->by_id, GSIZE_TO_POINTER(g_array_index(opening->ids, uint64_t, i)),
                            opening);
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
    opening_close(opening);
    listener->all->next_toggle_ns = MIN(listener->all->next_toggle_ns, opening->span.start_ns);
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
    opening_enable(opening, !paused);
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
    if (thread && opening_is_duplicate(opening, thread->row.id, record))
        return;

    if (options->record) {
        options->record(options->data, thread, record);
    } else if (record->type == PERF_RECORD_SAMPLE) {
        struct hit hit = record->hit;
        hit.period = opening->period;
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
        opening_enable(all->openings->pdata[i], false);
}

void listeners_end(struct listeners *all, int64_t end_ns)
{
    run_toggles(all, end_ns);
    for (guint i = 0; i < all->openings->len; i++)
        toggle(all->openings->pdata[i], false, end_ns);
}
