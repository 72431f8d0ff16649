// The source of pauses and of everything else that a runtime file describes. It ties each process
// to the watched binaries that it maps.
#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/runtimes/forecast.h"
#include "profiler/runtimes/settings.h"
#include "profiler/runtimes/subject.h"

#define PARTING_NS (3 * NS_PER_S) // for all last requests together

struct runtimes {
    struct session *session;
    struct writer *writer;
    GPtrArray *known;        // struct runtime
    GPtrArray *written;      // those of them whose rules are in the recording
    GHashTable *pause_rules; // those that fallback_write_pause_rules has written
    bool is_forced;          // the user named the only one
    struct user_pause *user;
    struct watch *watch;
    struct anchorage *anchorage; // it has no sets under the perf engine
    GHashTable *subjects;        // by struct live_process
    GPtrArray *at_start;         // the binaries that are mapped or forecast; NULL after `start`
    GPtrArray *added;            // the [environment] directives that were carried out
    GPtrArray *old_temp_files;   // of processes that have just ended
    time_t start_s;
    uint32_t stop_event_id;
    bool has_stopped;
};

static struct subject *subject_of(struct runtimes *self, struct live_process *process)
{
    struct subject *subject = g_hash_table_lookup(self->subjects, process);
    if (subject)
        return subject;
    if (!self->stop_event_id)
        self->stop_event_id = writer_event(self->writer, EVENT_STOP, "stop", "events");
    subject = subject_new(self->session, process, self->stop_event_id);
    g_hash_table_insert(self->subjects, process, subject);
    return subject;
}

static void on_fired(void *data, struct watched *watched, const struct firing *firing)
{
    struct runtimes *self = data;
    struct subject *subject = g_hash_table_lookup(self->subjects, firing->thread->process);
    const struct binding *binding = subject_binding(subject, watched);
    if (binding && firing->action->act == ACT_RELEASE && firing->capture)
        SUBJECT_NOTIFY(subject, released, firing);
    else if (binding)
        tracker_fire(subject->tracker, firing, watched->plan->binary, binding->bias);
}

static void on_toggled(void *data, struct watched *watched, struct live_process *process,
                       enum tier tier, bool on, int64_t time_ns)
{
    struct runtimes *self = data;
    struct subject *subject = g_hash_table_lookup(self->subjects, process);
    if (subject_binding(subject, watched))
        tracker_toggle(subject->tracker, watched->plan, tier, on, time_ns);
}

static void name_runtime(struct runtimes *self, struct live_process *process,
                         const struct runtime *runtime)
{
    if (!g_ptr_array_find(self->written, runtime, NULL)) {
        g_ptr_array_add(self->written, (void *)runtime);
        runtime_write(runtime, self->writer);
    }
    if (process->row.runtime)
        return;
    process->row.runtime = g_intern_string(runtime->name);
    writer_put(self->writer, TABLE_PROCESS, &process->row);
}

static void bind_to(struct runtimes *self, struct subject *subject, struct binding binding)
{
    if (binding.watched->runtime)
        name_runtime(self, subject->process, binding.watched->runtime);
    subject_bind(subject, binding);
    const struct watched *watched = binding.watched;
    fallback_write_pause_rules(watched->plan, watched->runtime, self->writer, self->pause_rules);
    tracker_expect_sight(subject->tracker, fallback_pause_sight(watched->plan, watched->runtime));
}

static void runtimes_mapped(void *data, struct live_process *process, const struct mapping *mapping)
{
    struct runtimes *self = data;
    if (mapping->binary && self->at_start &&
        !g_ptr_array_find(self->at_start, mapping->binary, NULL))
        g_ptr_array_add(self->at_start, binary_ref(mapping->binary));
    if (mapping->binary && !process->is_gone) // more will follow, and may want probes
        session_hurry(self->session);
    anchorage_map(self->anchorage, process, mapping);
    struct watched *watched = watch_map(self->watch, process, mapping);
    if (!watched)
        return;
    struct subject *subject = subject_of(self, process);
    struct binding *binding = subject_binding(subject, watched);
    if (binding) {
        if (mapping->end - mapping->start >= binding->bytes)
            *binding = (struct binding){watched, mapping->bias, mapping->end - mapping->start};
        return;
    }
    bind_to(self, subject, (struct binding){watched, mapping->bias, mapping->end - mapping->start});
    if (!self->at_start)
        subject_greet(subject, watched, self->added, self->start_s);
}

static void runtimes_process_began(void *data, struct live_process *process)
{
    struct runtimes *self = data;
    const struct runtime *only = self->is_forced ? self->known->pdata[0] : NULL;
    if (only && !only->files && !only->symbols && !only->sections && !only->texts)
        name_runtime(self, process, only);
    anchorage_begin_process(self->anchorage, process);
    watch_begin_process(self->watch, process);
    const struct subject *origin = g_hash_table_lookup(self->subjects, process->origin);
    for (guint i = 0; origin && i < origin->bindings->len; i++) {
        struct binding binding = g_array_index(origin->bindings, struct binding, i);
        bind_to(self, subject_of(self, process), binding);
        subject_cover(subject_of(self, process), binding.watched);
    }
    if (origin)
        subject_inherit(subject_of(self, process), origin);
}

static void runtimes_process_ended(void *data, struct live_process *process)
{
    struct runtimes *self = data;
    struct subject *subject = g_hash_table_lookup(self->subjects, process);
    anchorage_end_process(self->anchorage, process);
    watch_end_process(self->watch, process);
    if (!subject || self->has_stopped)
        return;
    int64_t end_ns = process->row.end_ns;
    subject_finish(subject, end_ns == NONE ? session_horizon_ns(self->session) : end_ns, false, 0);
    // Its perf map has yet to be read for the last time.
    g_ptr_array_add(self->old_temp_files, g_ptr_array_ref(subject->temp_files));
    g_hash_table_remove(self->subjects, process);
}

static void runtimes_thread_began(void *data, struct live_thread *thread)
{
    anchorage_begin_thread(((struct runtimes *)data)->anchorage, thread);
}

static void runtimes_thread_ended(void *data, struct live_thread *thread)
{
    anchorage_end_thread(((struct runtimes *)data)->anchorage, thread);
}

static void runtimes_free(void *data)
{
    struct runtimes *self = data;
    g_hash_table_unref(self->subjects);
    g_ptr_array_unref(self->old_temp_files);
    watch_free(self->watch);
    anchorage_free(self->anchorage);
    user_pause_free(self->user);
    g_clear_pointer(&self->at_start, g_ptr_array_unref);
    g_ptr_array_unref(self->added);
    g_hash_table_unref(self->pause_rules);
    g_ptr_array_unref(self->written);
    g_ptr_array_unref(self->known);
    g_free(self);
}

static GPtrArray *load_runtimes(const char *choice, GError **error)
{
    if (!choice || g_str_equal(choice, "auto"))
        return runtime_load_all();
    g_autoptr(GPtrArray) runtimes = g_ptr_array_new_with_free_func((GDestroyNotify)runtime_free);
    if (g_str_equal(choice, "none") || g_str_equal(choice, "native"))
        return g_steal_pointer(&runtimes);
    struct runtime *runtime = runtime_load(choice, error);
    if (!runtime)
        return NULL;
    g_ptr_array_add(runtimes, runtime);
    return g_steal_pointer(&runtimes);
}

static void *runtimes_open(struct session *session, GError **error)
{
    const struct profiler_options *options = session_options(session);
    g_autoptr(GPtrArray) known = load_runtimes(options->runtime, error);
    if (!known)
        return NULL;
    GError *cause = NULL;
    struct user_pause *user = user_pause_new(options, &cause);
    if (cause) {
        g_propagate_error(error, cause);
        return NULL;
    }
    struct runtimes *self = g_new(struct runtimes, 1);
    *self = (struct runtimes){
        .session = session,
        .writer = session_writer(session),
        .known = g_ptr_array_ref(known),
        .written = g_ptr_array_new(),
        .pause_rules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .is_forced = known->len == 1,
        .user = user,
        .anchorage = anchorage_new(session),
        .subjects = live_process_table_new((GDestroyNotify)subject_free),
        .at_start = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref),
        .added = g_ptr_array_new(),
        .old_temp_files = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .start_s = clock_unix_s(),
    };
    bool needs_anchors = session_offers(session, &(struct hook){HOOK_ANCHOR}, NULL);
    self->watch =
        watch_new(&(struct watch_options){session, needs_anchors ? self->anchorage : NULL, known,
                                          self->is_forced, user, on_fired, on_toggled, self});
    runtime_write_builtin(NULL, self->writer);
    return self;
}

// Adds the files that --pause and --sync name by a path, examines all, and checks the options.
static bool check_user(struct runtimes *self, GPtrArray *binaries, bool expects_more,
                       GError **error)
{
    if (!self->user)
        return true;
    g_autoptr(GPtrArray) paths = user_pause_paths(self->user);
    for (guint i = 0; i < paths->len; i++) {
        // The path may be one in a container, or of a file that the command is yet to build.
        struct binary *binary = binary_open(paths->pdata[i], NULL);
        if (binary) {
            g_ptr_array_add(binaries, binary);
            watch_examine(self->watch, binary);
        }
    }
    return user_pause_check(self->user, binaries, expects_more, error);
}

static bool runtimes_prepare(void *data, const char *path, char ***environment, GError **error)
{
    struct runtimes *self = data;
    char **command = session_options(self->session)->command;
    g_auto(Forecast) forecast = {0};
    if (!self->user && self->known->len == 0)
        return true;
    forecast_init(&forecast, path, command, self->known);
    g_autoptr(GPtrArray) directives = g_ptr_array_new();
    for (guint i = 0; i < forecast.binaries->len; i++) {
        g_ptr_array_add(self->at_start, binary_ref(forecast.binaries->pdata[i]));
        const struct watched *watched = watch_examine(self->watch, forecast.binaries->pdata[i]);
        if (watched)
            g_ptr_array_extend(directives, watched->plan->in_force, NULL, NULL);
    }
    if (!check_user(self, forecast.binaries, forecast.runs_script, error))
        return false;
    for (guint i = 0; i < directives->len; i++) {
        struct directive *directive = directives->pdata[i];
        if (directive->kind == DIRECTIVE_ENVIRONMENT &&
            !g_ptr_array_find(self->added, directive, NULL) &&
            settings_add(directive, command, environment, self->writer))
            g_ptr_array_add(self->added, directive);
    }
    return true;
}

static bool runtimes_start(void *data, GError **error)
{
    struct runtimes *self = data;
    g_autoptr(GPtrArray) binaries = g_steal_pointer(&self->at_start);
    if (!session_options(self->session)->command &&
        !check_user(self, binaries, session_processes(self->session)->len == 0, error))
        return false;
    watch_start(self->watch, binaries);
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->subjects);
    for (struct subject *subject; g_hash_table_iter_next(&each, NULL, (void **)&subject);)
        for (guint i = 0; i < subject->bindings->len; i++)
            subject_greet(subject, g_array_index(subject->bindings, struct binding, i).watched,
                          self->added, self->start_s);
    return true;
}

static void runtimes_tick(void *data, int64_t now_ns)
{
    struct runtimes *self = data;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->subjects);
    for (struct subject *subject; g_hash_table_iter_next(&each, NULL, (void **)&subject);)
        subject_tick(subject, now_ns);
    g_ptr_array_set_size(self->old_temp_files, 0);
    anchorage_tick(self->anchorage);
    watch_tidy(self->watch);
}

static void runtimes_inspect(void *data, struct live_thread *thread,
                             enum event_kind kind G_GNUC_UNUSED, const struct capture *capture,
                             const struct trace *trace, struct sample *row)
{
    struct runtimes *self = data;
    struct subject *subject = g_hash_table_lookup(self->subjects, thread->process);
    if (subject)
        SUBJECT_NOTIFY(subject, inspect, capture, row);
    if (subject && trace->count > trace->first_user)
        tracker_see(subject->tracker, thread,
                    trace->mark == STACK_WHOLE &&
                        session_options(self->session)->call_graph != CALL_GRAPH_NONE);
}

static void runtimes_lost(void *data, enum stream stream, struct span gap)
{
    struct runtimes *self = data;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->subjects);
    for (struct subject *subject; g_hash_table_iter_next(&each, NULL, (void **)&subject);) {
        if (stream == STREAM_PROBES)
            tracker_lose(subject->tracker, gap);
        if (stream == STREAM_SWITCH_STACKS)
            SUBJECT_NOTIFY(subject, lost, gap.end_ns);
    }
}

static void runtimes_forget(void *data)
{
    struct runtimes *self = data;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->subjects);
    for (struct subject *subject; g_hash_table_iter_next(&each, NULL, (void **)&subject);) {
        tracker_forget(subject->tracker);
        SUBJECT_NOTIFY(subject, forget);
    }
}

static void runtimes_stop(void *data, int64_t end_ns)
{
    struct runtimes *self = data;
    int64_t deadline_ns = clock_now_ns() + PARTING_NS;
    self->has_stopped = true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->subjects);
    for (struct subject *subject; g_hash_table_iter_next(&each, NULL, (void **)&subject);)
        subject_finish(subject, end_ns, true, deadline_ns);
    if (self->user)
        user_pause_report(self->user, self->writer);
    if (self->is_forced && self->written->len == 0)
        writer_add_note(self->writer, &note_runtime_not_mapped, 0, NONE,
                        ((const struct runtime *)self->known->pdata[0])->name);
}

const struct source_class runtime_source = {
    .open = runtimes_open,
    .prepare = runtimes_prepare,
    .start = runtimes_start,
    .process_began = runtimes_process_began,
    .process_ended = runtimes_process_ended,
    .thread_began = runtimes_thread_began,
    .thread_ended = runtimes_thread_ended,
    .mapped = runtimes_mapped,
    .inspect = runtimes_inspect,
    .lost = runtimes_lost,
    .tick = runtimes_tick,
    .tick_ns = CLIENT_TICK_NS,
    .forget = runtimes_forget,
    .stop = runtimes_stop,
    .free = runtimes_free,
};
