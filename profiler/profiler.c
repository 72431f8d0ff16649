// The recorder. A feed (events/feed.h) gives records in time order. Each source (session/source.h)
// tells the feed what to watch, asks the host (host/host.h) for everything else, and writes rows.
// So the recorder runs the same on a capture or a written stream as on a kernel. Includes point one
// way: sources and runtimes, session, events, stacks, host.
//
// Events write to five streams (tasks, switches, probes, samples, switch stacks), each with a ring
// for each CPU, so that overload loses stacks before it loses the timeline. One thread only copies
// the rings into a bounded queue. The main thread sorts what is older than the last round, and
// gives each record to its source. Commits, metrics, stderr and the removal of uprobes have a
// thread each, so nothing that blocks reaches the loop.
//
// The file has a rollback journal, so that it is one file and opens in a read-only folder.
#include "profiler/profiler.h"

#include "profiler/engine.h"
#include "profiler/events/captured_feed.h"
#include "profiler/host/capture_file.h"
#include "profiler/host/clock.h"
#include "profiler/host/priority.h"
#include "profiler/session/listeners.h"
#include "profiler/session/losses.h"
#include "profiler/session/overhead.h"
#include "profiler/session/state.h"
#include "profiler/session/tasks.h"
#include "profiler/target/follower.h"

#include <sys/utsname.h>

// A flood of records must not keep the budget, the polls and the commits waiting.
#define TAKE_SLICE_NS (100 * NS_PER_MS)
#define TICK_SLACK_NS (2 * NS_PER_MS) // a tick that is nearly due does not wait a whole round

extern const struct source_class clock_source, switch_source, runtime_source, wait_source,
    sleep_source, wakeup_source, schedstat_source, throttle_source, freeze_source, lock_source,
    counter_source, resctrl_source, system_source, load_source, canary_source, ksymbol_source,
    request_source;

// Those that matter most come first, in case descriptors or locked memory run out. They also
// inspect a sample in this order.
static const struct source_class *const source_classes[] = {
    &clock_source,   &switch_source,  &lock_source,    &runtime_source,   &wait_source,
    &request_source, &sleep_source,   &wakeup_source,  &schedstat_source, &throttle_source,
    &freeze_source,  &counter_source, &resctrl_source, &system_source,    &load_source,
    &canary_source,  &ksymbol_source,
};

struct profiler {
    struct host *host;
    struct session session;
    struct losses losses;
    struct launch *launch;     // for a command
    struct follower *follower; // or else
    char *subject, *kernel;
    struct utsname machine;
};

// The caller's own host, which it has again when this goes out of scope.
typedef struct {
    struct host *before;
} Step;

static Step begin_step(struct host *host, const char *name)
{
    if (host && host->observe) {
        g_autoptr(GString) text = g_string_new(name);
        host->observe(host, CAPTURE_STEP, text);
    }
    return (Step){host_use(host)};
}

static void end_step(const Step *step)
{
    host_use(step->before);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Step, end_step)

#define STEP(host, name) G_GNUC_UNUSED g_auto(Step) step = begin_step(host, name)

void profiler_free(struct profiler *profiler)
{
    if (!profiler)
        return;
    STEP(profiler->host, STEP_FREE);
    struct session *session = &profiler->session;
    listeners_free(session->listeners);
    if (session->feed)
        session->feed->class->free(session->feed);
    SOURCES_NOTIFY(session->sources, free)
    tasks_free(session->tasks);
    g_array_unref(session->sources);
    stacks_free(session->stacks);
    dictionary_free(session->dictionary);
    follower_free(profiler->follower);
    launch_free(profiler->launch);
    g_free(profiler->subject);
    g_free(profiler->kernel);
    g_free(profiler);
}

static bool open_sources(struct session *session, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(source_classes); i++) {
        const struct hook *better = &source_classes[i]->unless;
        if (!feed_offers(session->feed, &source_classes[i]->needs, NULL) ||
            (better->object && feed_offers(session->feed, better, NULL)))
            continue;
        struct open_source source = {source_classes[i], source_classes[i]->open(session, error)};
        if (!source.self)
            return false;
        g_array_append_val(session->sources, source);
    }
    return true;
}

static bool start_sources(struct session *session, GError **error)
{
    for (guint i = 0; i < session->sources->len; i++) {
        const struct open_source *source = &g_array_index(session->sources, struct open_source, i);
        if (source->class->start && !source->class->start(source->self, error))
            return false;
    }
    return true;
}

static void begin_header(struct profiler *profiler)
{
    struct header *header = writer_header(profiler->session.writer);
    header->subject = profiler->subject;
    header->host = profiler->machine.nodename;
    header->kernel = profiler->kernel;
    header->wall_ns = clock_read_ns(CLOCK_REALTIME);
    header->clock_ns = header->start_ns = header->end_ns = clock_now_ns();
    header->cost_ns = 0;
    header->engine = profiler->session.feed->engine;
    profiler->session.horizon_ns = header->start_ns;
    overhead_begin(&profiler->session, header->start_ns);
}

static void on_task_record(void *tasks, G_GNUC_UNUSED struct live_thread *thread,
                           const struct record *record)
{
    tasks_follow(tasks, record);
}

static bool listen_to_tasks(struct session *session, GError **error)
{
    const struct listener_options options = {.name = "processes",
                                             .hook = {HOOK_TASKS},
                                             .stream = STREAM_TASKS,
                                             .record = on_task_record,
                                             .data = session->tasks};
    return session_listen(session, &options, error) != NULL;
}

static bool attach(struct profiler *profiler, GError **error)
{
    struct session *session = &profiler->session;
    profiler->subject = follower_subject(profiler->follower);
    begin_header(profiler);
    return listen_to_tasks(session, error) && follower_start(profiler->follower, error) &&
           start_sources(session, error);
}

static bool launch(struct profiler *profiler, const char *path,
                   const struct inheritance *inheritance, GError **error)
{
    struct session *session = &profiler->session;
    g_auto(GStrv) environment = launch_environment();
    for (guint i = 0; i < session->sources->len; i++) {
        const struct open_source *source = &g_array_index(session->sources, struct open_source, i);
        if (source->class->prepare &&
            !source->class->prepare(source->self, path, &environment, error))
            return false;
    }

    profiler->subject = g_strjoinv(" ", session->options->command);
    profiler->launch =
        launch_fork(path, session->options->command, environment, inheritance, error);
    if (!profiler->launch)
        return false;
    session->command_pid = launch_pid(profiler->launch);
    session->before_exec = true;
    if (!listen_to_tasks(session, error) || !start_sources(session, error))
        return false;
    session->before_exec = false;
    begin_header(profiler);
    return launch_release(profiler->launch, error);
}

static bool open_feed(struct session *session, struct host *host, GError **error)
{
    session->feed = engine_open(session->options, session->feed, session->writer, error);
    if (!session->feed && host_is_live())
        return false;
    if (host && (host->observe || !session->feed))
        session->feed = captured_feed_new(session->feed, host, error);
    return session->feed != NULL;
}

static struct utsname name_machine(void)
{
    struct utsname machine = {0};
    uname(&machine);
    return machine;
}

struct profiler *profiler_start(const struct profiler_options *options, struct writer *writer,
                                const struct profiler_inputs *inputs, GError **error)
{
    STEP(inputs->host, STEP_START);
    g_autoptr(Profiler) profiler = g_new0(struct profiler, 1);
    profiler->host = inputs->host;
    struct session *session = &profiler->session;
    session->options = options;
    session->writer = writer;
    session->feed = inputs->feed;
    session->sources = g_array_new(false, false, sizeof(struct open_source));

    g_autofree char *path = options->command ? launch_find(options->command[0], error) : NULL;
    if (!options->command)
        profiler->follower = follower_new(session, &options->target, error);
    if ((!path && !profiler->follower) || !open_feed(session, inputs->host, error))
        return NULL;
    HOST_ASSIGN(profiler->machine, name_machine(), "uname");
    profiler->kernel = g_strjoin(" ", profiler->machine.release, profiler->machine.machine, NULL);
    session->dictionary = dictionary_new(writer);
    session->stacks = stacks_new(writer, session->dictionary, options->call_graph);
    session->listeners = listeners_new(session);
    session->tasks = tasks_new(writer, session->stacks, session->sources);
    session->overhead.timer = timer_price_measure();
    overhead_begin(session, clock_now_ns());
    if (!open_sources(session, error) ||
        !(path ? launch(profiler, path, inputs->inheritance, error) : attach(profiler, error)))
        return NULL;
    return g_steal_pointer(&profiler);
}

pid_t profiler_command_pid(const struct profiler *profiler)
{
    return profiler->session.command_pid;
}

bool profiler_check_found(const struct profiler *profiler, GError **error)
{
    return !profiler->follower || follower_check_found(profiler->follower, error);
}

int profiler_fd(const struct profiler *profiler)
{
    return profiler->session.feed->fd;
}

static void on_record(void *data, enum stream stream, struct record *record)
{
    struct profiler *profiler = data;
    priority_yield();
    if (!losses_withhold(&profiler->losses, stream, record->time_ns))
        listeners_deliver(profiler->session.listeners, record);
}

static void on_gap(void *data, const struct gap *gap)
{
    struct profiler *profiler = data;
    losses_add(&profiler->losses, &profiler->session, gap);
    if (profiler->follower)
        follower_lost(profiler->follower, gap->stream);
}

static void take_records(struct profiler *profiler, int64_t deadline_ns)
{
    struct session *session = &profiler->session;
    int64_t horizon_ns = session->feed->class->take(
        session->feed, &(struct feed_reader){on_record, on_gap, profiler, deadline_ns});
    session->horizon_ns = MAX(session->horizon_ns, horizon_ns);
    listeners_advance(session->listeners, session->horizon_ns);
    if (profiler->losses.tasks_are_stale) {
        profiler->losses.tasks_are_stale = false;
        tasks_scan(session->tasks, session->command_pid, session->horizon_ns);
    }
}

void profiler_tick(struct profiler *profiler)
{
    STEP(profiler->host, STEP_TICK);
    struct session *session = &profiler->session;
    take_records(profiler, clock_now_ns() + TAKE_SLICE_NS);
    if (profiler->follower)
        follower_tick(profiler->follower);
    for (guint i = 0; i < session->sources->len; i++) {
        struct open_source *source = &g_array_index(session->sources, struct open_source, i);
        priority_yield();
        int64_t now_ns = clock_now_ns();
        if (!source->class->tick || now_ns + TICK_SLACK_NS < source->next_tick_ns)
            continue;
        source->next_tick_ns = now_ns + source->class->tick_ns;
        source->class->tick(source->self, now_ns);
    }
    overhead_update(session);
    listeners_fit_stacks(session->listeners);
}

static void flush(struct profiler *profiler, bool last)
{
    struct session *session = &profiler->session;
    tasks_poll(session->tasks, session->horizon_ns, last);
    losses_flush(&profiler->losses, session);
    stacks_flush(session->stacks, last);
    tasks_flush(session->tasks, session->horizon_ns, last);
    writer_header(session->writer)->end_ns = session->horizon_ns;
}

void profiler_flush(struct profiler *profiler)
{
    STEP(profiler->host, STEP_FLUSH);
    flush(profiler, false);
}

void profiler_forget(struct profiler *profiler)
{
    STEP(profiler->host, STEP_FORGET);
    SOURCES_NOTIFY(profiler->session.sources, forget)
    stacks_forget(profiler->session.stacks);
    dictionary_forget(profiler->session.dictionary);
}

struct profiler_status profiler_status(const struct profiler *profiler)
{
    const struct tasks *tasks = profiler->session.tasks;
    return (struct profiler_status){
        profiler->session.clock_samples, profiler->losses.count, tasks_thread_count(tasks),
        dictionary_size(profiler->session.dictionary),
        profiler->follower ? follower_has_ended(profiler->follower)
                           : !tasks_process(tasks, profiler->session.command_pid)};
}

void profiler_stop(struct profiler *profiler)
{
    STEP(profiler->host, STEP_STOP);
    struct session *session = &profiler->session;
    SOURCES_NOTIFY(session->sources, stopping)
    int64_t end_ns = clock_now_ns();
    tasks_poll(session->tasks, end_ns, true);
    listeners_quiet(session->listeners);
    session->feed->class->stop(session->feed, end_ns);
    take_records(profiler, 0);
    listeners_end(session->listeners, end_ns);
    SOURCES_NOTIFY(session->sources, stop, end_ns)
    overhead_close(session);
    flush(profiler, true);
}
