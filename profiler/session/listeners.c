#include "profiler/session/listeners.h"

#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/session/session.h"
#include "profiler/session/state.h"
#include "profiler/session/subscriptions.h"
#include "profiler/session/tasks.h"

// One setting of a listener's hook. It outlives its subscriptions until the last records are in.
struct activation {
    struct listener *listener;
    struct subscriptions *subscriptions;
    struct span span; // its records count in here
    bool on;          // the listener has been told so
    uint64_t period;  // the hook's, as the budget has lengthened it
    bool copies_more; // the session's, when it began
};

// Unless its hook can be paused, shedding ends a listener's activation and restoring begins
// another. So does a new period, which would not reach inherited events.
struct listener {
    struct listeners *all;
    struct listener_options options; // with its own copies of the strings
    pid_t only_pid;
    struct activation *current; // NULL while shed, unless it is paused
    bool paused;
    bool closed;
};

struct listeners {
    struct session *session;
    struct feed *feed;
    GPtrArray *listeners;
    GPtrArray *activations; // oldest first
    GHashTable *by_id;      // record id -> struct activation
    int64_t next_toggle_ns;
};

static void drop_activation(gpointer data)
{
    struct activation *activation = data;
    subscriptions_free(activation->subscriptions);
    g_free(activation);
}

static void listener_free(gpointer data)
{
    struct listener *listener = data;
    g_free((char *)listener->options.name);
    g_free((char *)listener->options.hook.filter);
    g_free(listener);
}

struct listeners *listeners_new(struct session *session)
{
    struct listeners *all = g_new(struct listeners, 1);
    *all = (struct listeners){session,
                              session->feed,
                              g_ptr_array_new_with_free_func(listener_free),
                              g_ptr_array_new_with_free_func(drop_activation),
                              g_hash_table_new(NULL, NULL),
                              INT64_MAX};
    return all;
}

void listeners_free(struct listeners *all)
{
    if (!all)
        return;
    g_ptr_array_unref(all->activations);
    g_ptr_array_unref(all->listeners);
    g_hash_table_unref(all->by_id);
    g_free(all);
}

// `pids` is NULL for the whole machine.
static struct feed_request request_for(const struct listener *listener, const GArray *pids)
{
    // With frame pointers, the top of the stack gives the caller of a function that has no frame.
    enum { TOP_BYTES = 256 };
    const struct session *session = listener->all->session;
    const struct profiler_options *user = session->options;
    const struct listener_options *options = &listener->options;
    struct feed_request request = {options->name,
                                   options->hook,
                                   options->stream,
                                   CALL_GRAPH_NONE,
                                   .pids = pids,
                                   .children = !listener->only_pid,
                                   .from_exec = session->before_exec && pids};
    if (options->tier == TIER_SAMPLE_RATE)
        request.hook.period = (uint64_t)session_period_ns(session);
    if (!options->stacks)
        return request;
    request.call_graph = user->call_graph;
    request.stack_bytes = options->stack_bytes ? MIN(user->stack_bytes, options->stack_bytes)
                                               : session_stack_bytes(session);
    if (user->call_graph == CALL_GRAPH_FP || user->call_graph == CALL_GRAPH_NONE)
        request.stack_bytes = TOP_BYTES;
    return request;
}

static GArray *pids_for(const struct listener *listener)
{
    const struct session *session = listener->all->session;
    if (listener->only_pid)
        return g_array_append_vals(g_array_new(false, false, sizeof(pid_t)), &listener->only_pid,
                                   1);
    return listener->options.every_cpu ? NULL : tasks_pids(session->tasks, session->command_pid);
}

static bool activate(struct listener *listener, GError **error)
{
    struct listeners *all = listener->all;
    g_autoptr(GArray) pids = pids_for(listener);
    const struct feed_request request = request_for(listener, pids);
    int64_t began_ns = clock_now_ns();
    struct activation *activation = g_new(struct activation, 1);
    *activation = (struct activation){
        listener, subscriptions_new(all->feed, all->by_id, activation),
        .period = request.hook.period, .copies_more = all->session->copies_more};
    if (!subscriptions_add(activation->subscriptions, &request, 0, false, error)) {
        drop_activation(activation);
        return false;
    }
    // Only now does every thread have the hook. A fork or an exit is news on its own, though.
    activation->span =
        (struct span){request.stream == STREAM_TASKS ? began_ns : clock_now_ns(), INT64_MAX};
    g_ptr_array_add(all->activations, activation);
    all->next_toggle_ns = MIN(all->next_toggle_ns, activation->span.start_ns);
    listener->current = activation;
    return true;
}

static void deactivate(struct listener *listener)
{
    struct activation *activation = g_steal_pointer(&listener->current);
    if (!activation)
        return;
    listener->paused = false;
    int64_t now_ns = clock_now_ns();
    activation->span.end_ns = MIN(activation->span.end_ns, now_ns);
    activation->span.start_ns = MIN(activation->span.start_ns, activation->span.end_ns);
    subscriptions_close(activation->subscriptions);
    listener->all->next_toggle_ns = MIN(listener->all->next_toggle_ns, activation->span.start_ns);
}

bool listeners_extend(struct listeners *all, pid_t pid, uint32_t family, GError **error)
{
    g_autoptr(GArray) pids = g_array_append_vals(g_array_new(false, false, sizeof pid), &pid, 1);
    bool may_overlap = tasks_processes(all->session->tasks)->len > 0; // with a descendant
    for (guint i = 0; i < all->listeners->len; i++) {
        const struct listener *listener = all->listeners->pdata[i];
        const struct activation *activation = listener->current;
        if (!activation || listener->only_pid ||
            subscriptions_first(activation->subscriptions)->is_per_cpu)
            continue;
        struct feed_request request = request_for(listener, pids);
        request.hook.period = activation->period;
        if (!subscriptions_add(activation->subscriptions, &request, family, may_overlap, error))
            return false;
        if (listener->paused)
            subscriptions_enable(activation->subscriptions, false);
    }
    return true;
}

void listeners_release(struct listeners *all, uint32_t family)
{
    for (guint i = 0; i < all->activations->len; i++)
        subscriptions_release(((struct activation *)all->activations->pdata[i])->subscriptions,
                              family);
}

static void set_paused(struct listener *listener, bool paused)
{
    struct activation *activation = listener->current;
    if (paused == listener->paused)
        return;
    if (!paused && activation->span.end_ns != INT64_MAX) { // its last records are still to come
        deactivate(listener);
        return;
    }
    listener->paused = paused;
    if (paused)
        activation->span.end_ns = clock_now_ns();
    subscriptions_enable(activation->subscriptions, !paused);
    if (!paused)
        activation->span.start_ns = clock_now_ns();
    listener->all->next_toggle_ns = MIN(listener->all->next_toggle_ns, activation->span.start_ns);
}

static bool is_shed(const struct listener *listener)
{
    return !budget_allows(&listener->all->session->overhead.budget, listener->options.tier);
}

struct listener *session_listen(struct session *session, const struct listener_options *options,
                                GError **error)
{
    struct listener *listener = g_new(struct listener, 1);
    *listener = (struct listener){.all = session->listeners,
                                  .options = *options,
                                  .only_pid = options->only ? (pid_t)options->only->row.pid : 0};
    listener->options.name = g_strdup(options->name);
    listener->options.hook.filter = g_strdup(options->hook.filter);
    if (!is_shed(listener) && !activate(listener, error)) {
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
    deactivate(listener);
    listener->closed = true;
}

static void toggle(struct activation *activation, bool on, int64_t time_ns)
{
    const struct listener *listener = activation->listener;
    bool changed = activation->on != on;
    activation->on = on;
    if (changed && !listener->closed && listener->options.toggled)
        listener->options.toggled(listener->options.data, on, time_ns);
}

static int64_t toggle_time_ns(const struct activation *activation)
{
    return activation->on ? activation->span.end_ns : activation->span.start_ns;
}

static void run_toggles(struct listeners *all, int64_t time_ns)
{
    // A callback may open or close listeners, so each step looks afresh for the earliest.
    while (all->next_toggle_ns <= time_ns) {
        struct activation *next = NULL;
        for (guint i = 0; i < all->activations->len; i++)
            if (!next || toggle_time_ns(all->activations->pdata[i]) < toggle_time_ns(next))
                next = all->activations->pdata[i];
        all->next_toggle_ns = next ? toggle_time_ns(next) : INT64_MAX;
        if (!next || all->next_toggle_ns > time_ns)
            return;
        toggle(next, !next->on, all->next_toggle_ns);
        if (!next->on && subscriptions_first(next->subscriptions)) // paused
            next->span = (struct span){INT64_MAX, INT64_MAX};
        else if (!next->on)
            g_ptr_array_remove(all->activations, next);
    }
}

void listeners_advance(struct listeners *all, int64_t time_ns)
{
    run_toggles(all, time_ns);
    for (guint i = all->listeners->len; i-- > 0;) {
        const struct listener *listener = all->listeners->pdata[i];
        bool unused = listener->closed;
        for (guint n = 0; unused && n < all->activations->len; n++)
            unused = ((const struct activation *)all->activations->pdata[n])->listener != listener;
        if (unused)
            g_ptr_array_remove_index(all->listeners, i);
    }
}

void listeners_deliver(struct listeners *all, const struct record *record)
{
    run_toggles(all, record->time_ns);
    struct activation *activation = g_hash_table_lookup(all->by_id, GSIZE_TO_POINTER(record->id));
    if (!activation || !activation->on || activation->listener->closed)
        return;
    const struct listener_options *options = &activation->listener->options;
    struct session *session = all->session;

    struct live_thread *thread = tasks_thread(session->tasks, record->tid);
    if (!thread && !options->every_cpu && options->stream != STREAM_TASKS) {
        thread = tasks_discover(session->tasks, record->pid, record->tid, record->time_ns);
        if (!thread)
            return;
    }
    if (thread && options->stream != STREAM_TASKS && record->time_ns < thread->row.start_ns)
        return; // from while it was being adopted
    struct activity *activity = &session->overhead.activity;
    activity->hits_ns[options->tier] += thread ? options->cost_ns : 0;
    activity->clock_samples += options->tier == TIER_SAMPLE_RATE;
    activity->task_records += options->stream == STREAM_TASKS;
    activity->forks += options->stream == STREAM_TASKS && record->type == RECORD_FORK;
    if (thread && subscriptions_is_repeat(activation->subscriptions, thread->row.id, record))
        return;

    if (options->record) {
        options->record(options->data, thread, record);
    } else if (record->type == RECORD_SAMPLE) {
        struct hit hit = record->hit;
        hit.period = activation->period;
        options->hit(options->data, thread, &hit);
    }
}

// A change that takes less than a period misses no sample, and so leaves no gap in the coverage.
static void join_rates(struct activation *old, const struct activation *new)
{
    if (old && new &&new->span.start_ns - old->span.end_ns < (int64_t) new->period)
        old->span.end_ns = new->span.start_ns;
}

void listeners_follow_plan(struct listeners *all)
{
    for (guint i = 0; i < all->listeners->len; i++) {
        struct listener *listener = all->listeners->pdata[i];
        bool new_rate = listener->options.tier == TIER_SAMPLE_RATE && listener->current &&
                        (listener->current->period != (uint64_t)session_period_ns(all->session) ||
                         listener->current->copies_more != all->session->copies_more);
        struct activation *replaced = new_rate ? listener->current : NULL;
        if (!new_rate && listener->current &&
            subscriptions_first(listener->current->subscriptions)->can_pause)
            set_paused(listener, is_shed(listener));
        else if (new_rate || is_shed(listener))
            deactivate(listener);

        g_autoptr(GError) error = NULL;
        if (!is_shed(listener) && !listener->closed && !listener->current &&
            !activate(listener, &error))
            writer_add_note(all->session->writer, &note_source_not_resumed, 0, clock_now_ns(),
                            listener->options.name, NOTE_TEXT("reason", error->message));
        join_rates(replaced, listener->current);
    }
}

// A larger copy takes its room in the rings whether it is filled or not, so only a target that
// needs it gets it. Under the perf engine a change would cost each thread new events.
void listeners_fit_stacks(struct listeners *all)
{
    enum { LEAST_SAMPLES = 2, ONE_IN = 100 };
    struct session *session = all->session;
    if (session->copies_more || !session->options->stack_may_grow ||
        !g_str_equal(all->feed->engine, "bpf") ||
        session->outgrown_samples < MAX(LEAST_SAMPLES, session->clock_samples / ONE_IN))
        return;
    session->copies_more = true;
    listeners_follow_plan(all);
}

int listeners_count_on(const struct listeners *all)
{
    return (int)all->activations->len;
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
    for (guint i = 0; i < all->activations->len; i++)
        subscriptions_enable(((struct activation *)all->activations->pdata[i])->subscriptions,
                             false);
}

void listeners_end(struct listeners *all, int64_t end_ns)
{
    run_toggles(all, end_ns);
    for (guint i = 0; i < all->activations->len; i++)
        toggle(all->activations->pdata[i], false, end_ns);
}
