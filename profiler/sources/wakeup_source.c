// When each thread was woken. Switch records show preemption only: without this, a thread that is
// woken and then waits for a CPU looks asleep until it runs.
//
// The tracepoint is sched_wakeup, not sched_waking. The latter may fire just before its thread's
// switch-out, and then looks the same as a wake-up that kept the thread from sleeping at all; one
// wrong guess would turn a whole sleep into a wait for a CPU. sched_wakeup fires under the run
// queue's lock, after the switch-out, and where the scheduler starts its own count of the delay.
#include "profiler/sources/wakeup_source.h"

#include "profiler/host/clock.h"
#include "profiler/host/files.h"
#include "profiler/host/proc.h"
#include "profiler/notes.h"
#include "profiler/session/session.h"
#include "profiler/sources/tid_filter.h"

#define EVENT "sched/sched_wakeup"
#define WAKEUP_COST_NS 1000
#define TICK_NS (50 * NS_PER_MS)
// The filter is narrowed when it lets this many strangers' wake-ups through in a tick, but no more
// often than this.
#define STRANGER_LIMIT 100
#define NARROWING_NS (250 * NS_PER_MS)
// The inode of the first pid namespace, PROC_PID_INIT_INO.
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

struct wakeups {
    struct session *session;
    uint64_t event_id;
    struct tracefs_field pid;
    struct coverage coverage;

    // A filter cannot be changed. So another listener takes over, and the one before stays until
    // its last records have been delivered.
    struct listener *listener, *retiring;
    struct tid_filter filter;
    int64_t filtered_ns;
    bool misses_a_thread;
    int64_t strangers;

    // As of the last tick: any thread that the session does not yet know of came after it.
    pid_t last_given;
};

bool in_first_pid_namespace(void)
{
    struct stat status;
    return !host_stat("/proc/self/ns/pid", &status) || status.st_ino == FIRST_PID_NAMESPACE;
}

bool wakeup_tracepoint(uint64_t *id, struct tracefs_field *pid, GError **error)
{
    g_autoptr(Tracefs) tracefs = tracefs_open(error);
    if (!tracefs || !tracefs_event_id(tracefs, EVENT, id, error) ||
        !tracefs_event_field(tracefs, EVENT, "pid", pid, error))
        return false;
    // From inside another namespace, nothing tells us what the first one calls our threads.
    return in_first_pid_namespace() ||
           stall_fail(error, STALL_ERROR_UNSUPPORTED,
                      "wake-up events need the host's pid namespace (--pid=host)");
}

static void *wakeups_open(struct session *session, GError **error G_GNUC_UNUSED)
{
    struct wakeups *wakeups = g_new(struct wakeups, 1);
    *wakeups = (struct wakeups){
        .session = session,
        .coverage = {.source = SOURCE_WAKEUPS, .evidence = EVIDENCE_EXACT},
        .last_given = proc_newest_id(),
    };
    return wakeups;
}

static void on_wakeup(void *self, struct live_thread *waker G_GNUC_UNUSED, const struct hit *hit)
{
    struct wakeups *wakeups = self;
    uint64_t tid;
    if (!tracefs_field_read(wakeups->pid, hit->raw, hit->raw_bytes, &tid))
        return;
    struct live_thread *thread = session_thread(wakeups->session, (pid_t)tid);
    if (!thread)
        wakeups->strangers++;
    else if (thread->state == STATE_ASLEEP) // any other was only about to sleep, and now will not
        session_switch(wakeups->session, thread, STATE_WOKEN, hit->capture.time_ns);
}

static void on_toggled(void *self, bool on, int64_t time_ns)
{
    struct wakeups *wakeups = self;
    if (on)
        writer_cover(session_writer(wakeups->session), &wakeups->coverage, time_ns);
    else
        writer_uncover(session_writer(wakeups->session), &wakeups->coverage, time_ns);
}

static struct tid_filter current_filter(const struct wakeups *wakeups, pid_t last_given)
{
    g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));
    pid_t tid = session_pid(wakeups->session); // a launched command is not yet among the processes
    g_array_append_vals(tids, &tid, tid != 0);
    const GPtrArray *processes = session_processes(wakeups->session);
    for (guint i = 0; i < processes->len; i++) {
        const GPtrArray *threads = ((const struct live_process *)processes->pdata[i])->threads;
        for (guint j = 0; j < threads->len; j++) {
            tid = (pid_t)((const struct live_thread *)threads->pdata[j])->row.tid;
            g_array_append_val(tids, tid);
        }
    }
    return tid_filter_of(tids, last_given);
}

// The waker may be any thread, or an interrupt, so the event is on every CPU. The filter keeps the
// rest of a busy machine out of our rings.
static bool listen_through(struct wakeups *wakeups, const struct tid_filter *filter, GError **error)
{
    g_autofree char *text = tid_filter_text(filter);
    const struct listener_options options = {
        .name = "wake-ups",
        .hook = {HOOK_TRACEPOINT, .tracepoint = wakeups->event_id, .filter = text},
        .stream = STREAM_SWITCHES,
        .tier = TIER_SWITCHES,
        .cost_ns = WAKEUP_COST_NS,
        .every_cpu = true,
        .hit = on_wakeup,
        .toggled = on_toggled,
        .data = wakeups,
    };
    struct listener *listener = session_listen(wakeups->session, &options, error);
    if (!listener)
        return false;
    wakeups->retiring = wakeups->listener;
    wakeups->listener = listener;
    wakeups->filter = *filter;
    wakeups->filtered_ns = clock_now_ns();
    wakeups->misses_a_thread = false;
    return true;
}

static bool wakeups_start(void *self, GError **error G_GNUC_UNUSED)
{
    struct wakeups *wakeups = self;
    g_autoptr(GError) failure = NULL;
    struct tid_filter filter = current_filter(wakeups, wakeups->last_given);
    if (wakeup_tracepoint(&wakeups->event_id, &wakeups->pid, &failure) &&
        listen_through(wakeups, &filter, &failure))
        return true;
    bool refused = g_error_matches(failure, STALL_ERROR, STALL_ERROR_PERMISSION);
    writer_add_note(
        session_writer(wakeups->session), &note_runqueue_estimated, 0, NONE, NULL,
        NOTE_TEXT("reason", refused ? "timing each wait needs root" : failure->message));
    return true;
}

static void wakeups_thread_began(void *self, struct live_thread *thread)
{
    struct wakeups *wakeups = self;
    // That happens when the kernel's ids wrap around.
    if (wakeups->listener && !tid_filter_admits(&wakeups->filter, (pid_t)thread->row.tid))
        wakeups->misses_a_thread = true;
}

static void refilter(struct wakeups *wakeups, pid_t last_given)
{
    struct tid_filter filter = current_filter(wakeups, last_given);
    if (memcmp(&filter, &wakeups->filter, sizeof filter) == 0)
        return;
    g_autoptr(GError) failure = NULL;
    if (listen_through(wakeups, &filter, &failure) || !wakeups->misses_a_thread)
        return;
    g_clear_pointer(&wakeups->listener, listener_close);
    struct writer *writer = session_writer(wakeups->session);
    int64_t time_ns = session_horizon_ns(wakeups->session);
    writer_uncover(writer, &wakeups->coverage, time_ns);
    writer_add_note(writer, &note_runqueue_wakeups_ended, 0, time_ns, NULL,
                    NOTE_TEXT("reason", failure->message));
}

static void wakeups_tick(void *self, int64_t now_ns)
{
    struct wakeups *wakeups = self;
    if (!wakeups->listener)
        return;
    if (wakeups->retiring && session_horizon_ns(wakeups->session) > wakeups->filtered_ns)
        g_clear_pointer(&wakeups->retiring, listener_close);

    pid_t last_given = proc_newest_id();
    bool crowded =
        wakeups->strangers > STRANGER_LIMIT && now_ns - wakeups->filtered_ns >= NARROWING_NS;
    if (!wakeups->retiring && (crowded || wakeups->misses_a_thread))
        refilter(wakeups, MIN(wakeups->last_given, last_given));
    wakeups->last_given = last_given;
    wakeups->strangers = 0;
}

const struct source_class wakeup_source = {
    .needs = {HOOK_SWITCHES},
    .open = wakeups_open,
    .start = wakeups_start,
    .thread_began = wakeups_thread_began,
    .tick = wakeups_tick,
    .tick_ns = TICK_NS,
    .free = g_free,
};
