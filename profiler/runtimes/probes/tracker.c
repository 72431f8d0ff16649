#include "profiler/runtimes/probes/tracker.h"

#include "profiler/host/remote.h"
#include "profiler/notes.h"
#include "profiler/runtimes/probes/pairing.h"
#include "profiler/runtimes/probes/probe_coverage.h"

#include <inttypes.h>

// An interval waits this long to be written, in case it proves to be a nested call, or to span a
// loss on another CPU's ring.
#define HOLD_NS (100 * NS_PER_MS)
#define PROCESSORS_POLL_NS NS_PER_S
#define MOST_PROCESSORS 8192

struct tracker {
    struct session *session;
    struct writer *writer;
    struct live_process *process;
    struct pairing pairing;
    struct probe_coverage coverage;
    uint32_t stop_event_id;

    int64_t blind_ns;      // when the last loss of hits ended; 0 if the probes came on since
    bool has_begun;        // some pause has, since the later of those
    int64_t last_pause_ns; // when the latest ended
    bool began_unseen;     // one was going on as the probes came on

    int64_t on_ns;          // when the probes of pauses came on; NONE while they are off
    int64_t longest_ns;     // of the whole pauses
    int64_t longest_cut_ns; // the most that may have been seen of one with a single end
    bool times_sync;        // a probe marks the end of the sync phase
    enum pause_sight sight;
    // The threads that were there at the attach, and whether each has had a whole stack. NULL once
    // a pause has begun or ended, or if there was no attach.
    GHashTable *first_threads;

    uint64_t processors_address;
    int64_t polled_ns, polled_pause_ns;
};

struct tracker *tracker_new(struct session *session, struct live_process *process,
                            uint32_t stop_event_id)
{
    struct tracker *tracker = g_new(struct tracker, 1);
    *tracker =
        (struct tracker){session, session_writer(session), process, .stop_event_id = stop_event_id};
    tracker->on_ns = NONE;
    if (!process->origin && !process->row.exec_number && !session_options(session)->command)
        tracker->first_threads = g_hash_table_new(NULL, NULL);
    probe_coverage_init(&tracker->coverage, tracker->writer, &process->row);
    pairing_init(&tracker->pairing);
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    pairing_clear(&tracker->pairing);
    probe_coverage_clear(&tracker->coverage);
    g_clear_pointer(&tracker->first_threads, g_hash_table_unref);
    g_free(tracker);
}

// A pause's rule is its directive. A sync function's is a list inside the directive.
static const struct directive *directive_of(const struct interval *interval)
{
    return interval->is_sync ? NULL : interval->mark.rule;
}

// A pause that is going on when we stop looking has no row, so its time must not count as covered.
// Returns when coverage has to end. One that began before another ended is more likely to have been
// left by an exception, and only casts doubt.
static int64_t stop_looking(struct tracker *tracker, int64_t time_ns)
{
    for (guint i = 0; i < tracker->pairing.open->len; i++) {
        const struct interval *open = &g_array_index(tracker->pairing.open, struct interval, i);
        if (open->is_pause && open->mark.time_ns >= tracker->last_pause_ns)
            return MIN(time_ns, open->mark.time_ns);
        if (open->is_pause)
            probe_coverage_doubt_pauses(&tracker->coverage, open->mark.time_ns);
    }
    return time_ns;
}

static void write_interval(struct tracker *tracker, const struct interval *interval)
{
    const struct directive *directive = directive_of(interval);
    if (directive->kind == DIRECTIVE_STALL) {
        struct stall stall = {interval->mark.time_ns, interval->end_ns, interval->thread_id,
                              interval->stack_id,
                              interval->is_idle ? KIND_IDLE : directive->stall_kind};
        writer_put(tracker->writer, TABLE_STALL, &stall);
        return;
    }
    struct pause pause = {
        .start_ns = interval->mark.time_ns,
        .sync_start_ns =
            interval->sync.start_ns > interval->mark.time_ns ? interval->sync.start_ns : NONE,
        .sync_end_ns = interval->sync.end_ns ? interval->sync.end_ns : NONE,
        .end_ns = interval->end_ns,
        .process_id = tracker->process->row.id,
        .thread_id = interval->thread_id,
        .stack_id = interval->stack_id,
        .scope = directive->scope,
        .cause = interval->cause[0] ? interval->cause : NULL,
    };
    writer_put(tracker->writer, TABLE_PAUSE, &pause);
}

// Ends the long pauses that are going on at `time_ns` there. A call may have been left by an
// exception instead, so it gets no row: its thread's stacks will tell.
static void cut_open_pauses(struct tracker *tracker, int64_t time_ns)
{
    GArray *all = tracker->pairing.open;
    for (guint i = all->len; i-- > 0;) {
        struct interval open = g_array_index(all, struct interval, i);
        int64_t length_ns = time_ns - open.mark.time_ns;
        if (!open.is_pause || length_ns < LONG_PAUSE_NS ||
            open.mark.time_ns < MAX(tracker->on_ns, tracker->last_pause_ns))
            continue;
        const struct directive *directive = directive_of(&open);
        if (directive->function) {
            tracker->longest_cut_ns = MAX(tracker->longest_cut_ns, length_ns);
            continue;
        }
        open.end_ns = time_ns;
        if (!open.sync.end_ns && tracker->times_sync)
            open.sync = (struct span){open.mark.time_ns, time_ns};
        write_interval(tracker, &open);
        g_array_remove_index(all, i);
    }
}

static bool stacks_can_tell(const struct tracker *tracker)
{
    guint whole = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, tracker->first_threads);
    for (void *is_whole; g_hash_table_iter_next(&each, NULL, &is_whole);)
        whole += is_whole != NULL;
    return whole > 0 && (tracker->sight == SIGHT_SOME_STACKS ||
                         (tracker->sight == SIGHT_EVERY_THREAD &&
                          whole == g_hash_table_size(tracker->first_threads)));
}

// The pauses are a lower bound if the longest may be one that has no row.
static void turn_off(struct tracker *tracker, int64_t time_ns)
{
    if (tracker->on_ns == NONE)
        return;
    cut_open_pauses(tracker, time_ns);
    bool may_hide = tracker->first_threads && !stacks_can_tell(tracker);
    if (may_hide || tracker->longest_cut_ns >= MAX(LONG_PAUSE_NS, tracker->longest_ns))
        probe_coverage_doubt_pauses(&tracker->coverage, time_ns);
    if (may_hide && !tracker->longest_cut_ns)
        writer_add_note(tracker->writer, &note_probes_silent, tracker->process->row.id, NONE, NULL);
    tracker->on_ns = NONE;
}

void tracker_toggle(struct tracker *tracker, const struct probe_plan *plan, enum tier tier, bool on,
                    int64_t time_ns)
{
    if (tier == TIER_PAUSE_PROBES && on) {
        tracker->has_begun = false;
        tracker->blind_ns = 0;
        for (guint i = 0; i < plan->actions->len; i++) {
            const struct action *action = &g_array_index(plan->actions, struct action, i);
            tracker->times_sync |= action->act == ACT_SYNC_END;
        }
        if (plan_find(plan, DIRECTIVE_PAUSE))
            tracker->on_ns = MAX(time_ns, tracker->process->row.start_ns);
    } else if (tier == TIER_PAUSE_PROBES) {
        turn_off(tracker, time_ns);
        time_ns = stop_looking(tracker, time_ns);
    }
    probe_coverage_toggle(&tracker->coverage, plan, tier, on, time_ns);
}

void tracker_cover_sampled(struct tracker *tracker, enum source source)
{
    probe_coverage_add_sampled(&tracker->coverage, source, session_period_ns(tracker->session));
}

void tracker_expect_sight(struct tracker *tracker, enum pause_sight sight)
{
    tracker->sight = MAX(tracker->sight, sight);
}

void tracker_see(struct tracker *tracker, const struct live_thread *thread, bool is_whole)
{
    void *key = GUINT_TO_POINTER(thread->row.id);
    if (tracker->first_threads && thread->first_state == STATE_UNKNOWN &&
        !g_hash_table_lookup(tracker->first_threads, key))
        g_hash_table_insert(tracker->first_threads, key, GINT_TO_POINTER(is_whole));
}

static struct mark mark_of(const struct firing *firing, bool of_sync)
{
    const struct directive *directive = firing->action->directive;
    if (!of_sync && !directive->function)
        return (struct mark){directive, firing->thread->row.id, .time_ns = firing->time_ns};
    return (struct mark){of_sync ? (const void *)directive->sync : directive, firing->task,
                         firing->depth, firing->link, firing->time_ns};
}

static void on_begin(struct tracker *tracker, const struct firing *firing, const struct mark *mark)
{
    if (firing->capture) {
        struct capture capture = *firing->capture;
        capture.at_entry = firing->action->is_entry;
        const struct trace *trace =
            stacks_trace(session_stacks(tracker->session), tracker->process->space, &capture);
        pairing_stack(&tracker->pairing, mark, trace->stack_id);
        return;
    }
    struct interval *interval = pairing_begin(&tracker->pairing, mark);
    if (!interval)
        return;
    interval->thread_id = firing->thread->row.id;
    interval->is_sync = firing->action->of_sync;
    interval->is_pause = !interval->is_sync && firing->action->directive->kind == DIRECTIVE_PAUSE;
    interval->is_idle = firing->value & firing->action->directive->idle_bits;
    tracker->has_begun |= interval->is_pause;
    if (interval->is_pause)
        g_clear_pointer(&tracker->first_threads, g_hash_table_unref);
}

static void on_end(struct tracker *tracker, const struct firing *firing, const struct mark *mark)
{
    const struct action *action = firing->action;
    struct interval ended;
    if (!pairing_end(&tracker->pairing, mark, firing->since_ns, &ended)) {
        // Later on it is no news: a pause may pass several of its ends, and the first counts.
        if (tracker->has_begun || action->of_sync || action->directive->kind != DIRECTIVE_PAUSE)
            return;
        // The end of a function that the pause's jumps to may be that of some other call.
        bool is_sure = action->place.kind == EXIT_OWN;
        if (!tracker->blind_ns && !tracker->longest_cut_ns && tracker->on_ns != NONE &&
            (is_sure || tracker->first_threads))
            tracker->longest_cut_ns = firing->time_ns - tracker->on_ns;
        if (!is_sure)
            return;
        g_clear_pointer(&tracker->first_threads, g_hash_table_unref);
        tracker->began_unseen |= !tracker->blind_ns;
        probe_coverage_cut_pauses(&tracker->coverage,
                                  (struct span){tracker->blind_ns, firing->time_ns});
    } else if (ended.is_sync) {
        struct mark pause = mark_of(firing, false);
        pairing_sync(&tracker->pairing, pause.rule, pause.task,
                     (struct span){ended.mark.time_ns, ended.end_ns});
    } else {
        pairing_finish(&tracker->pairing, &ended);
        if (ended.is_pause) {
            tracker->last_pause_ns = ended.end_ns;
            tracker->longest_ns = MAX(tracker->longest_ns, ended.end_ns - ended.mark.time_ns);
        }
    }
}

static void spell_cause(const struct firing *firing, struct binary *binary, uint64_t bias,
                        char *cause)
{
    const struct directive *directive = firing->action->directive;
    if (directive->string) {
        // From the file, so that nothing of the process's memory is stored.
        cause[binary_read(binary, firing->value - bias, cause, CAUSE_BYTES - 1)] = '\0';
    } else if (directive->names && (uint64_t)firing->value < g_strv_length(directive->names)) {
        g_strlcpy(cause, directive->names[firing->value], CAUSE_BYTES);
    } else if (directive->text) {
        g_autofree char *number = g_strdup_printf("%" PRId64, firing->value);
        g_autoptr(GString) text = g_string_new(directive->text);
        g_string_replace(text, "{}", number, 0);
        g_strlcpy(cause, text->str, CAUSE_BYTES);
    }
}

static void on_cause(struct tracker *tracker, const struct firing *firing, struct binary *binary,
                     uint64_t bias)
{
    for (guint i = 0; i < tracker->pairing.open->len; i++) {
        struct interval *open = &g_array_index(tracker->pairing.open, struct interval, i);
        // The user's own --pause has no title, and the runtime's causes are not its.
        if (open->is_pause && directive_of(open)->title && !open->cause[0] &&
            open->thread_id == firing->thread->row.id)
            spell_cause(firing, binary, bias, open->cause);
    }
}

// Threads pass such a place for other reasons too, so only a hit during a pause is a mark. One
// after the sync phase shows that the pause did not wait for that thread.
static void on_stop(struct tracker *tracker, const struct firing *firing)
{
    for (guint i = 0; i < tracker->pairing.open->len; i++) {
        const struct interval *open = &g_array_index(tracker->pairing.open, struct interval, i);
        if (open->is_pause && open->thread_id != firing->thread->row.id) {
            struct sample mark = {firing->time_ns, 1, .thread_id = firing->thread->row.id,
                                  .event_id = tracker->stop_event_id};
            writer_put(tracker->writer, TABLE_SAMPLE, &mark);
            return;
        }
    }
}

void tracker_fire(struct tracker *tracker, const struct firing *firing, struct binary *binary,
                  uint64_t bias)
{
    struct mark mark = mark_of(firing, firing->action->of_sync);
    switch (firing->action->act) {
    case ACT_BEGIN:
        on_begin(tracker, firing, &mark);
        break;
    case ACT_LAND:
    case ACT_END:
        on_end(tracker, firing, &mark);
        break;
    case ACT_AGAIN:
        pairing_again(&tracker->pairing, &mark);
        break;
    case ACT_SYNC_END:
        pairing_sync(&tracker->pairing, mark.rule, mark.task, (struct span){NONE, mark.time_ns});
        break;
    case ACT_RESTART:
        pairing_restart(&tracker->pairing, &mark);
        break;
    case ACT_CAUSE:
        on_cause(tracker, firing, binary, bias);
        break;
    case ACT_STOP:
        on_stop(tracker, firing);
        break;
    case ACT_RELEASE:
        break;
    case ACT_PROCESSORS:
        tracker_set_processors(tracker, firing->value, firing->time_ns);
        break;
    }
    if (tracker->pairing.unended_pause_ns)
        probe_coverage_doubt_pauses(&tracker->coverage, tracker->pairing.unended_pause_ns);
}

static void write_finished(struct tracker *tracker, int64_t before_ns)
{
    GArray *finished = tracker->pairing.finished;
    guint count = 0;
    for (; count < finished->len; count++) {
        const struct interval *interval = &g_array_index(finished, struct interval, count);
        if (interval->end_ns >= before_ns)
            break;
        write_interval(tracker, interval);
    }
    if (count)
        g_array_remove_range(finished, 0, count);
}

void tracker_set_processors(struct tracker *tracker, int64_t count, int64_t time_ns)
{
    struct live_process *process = tracker->process;
    if (count >= 1 && count <= MOST_PROCESSORS)
        session_set_processors(tracker->session, process, (int)count,
                               process->runtime_processors ? time_ns : process->row.start_ns);
}

void tracker_watch_processors(struct tracker *tracker, uint64_t address)
{
    tracker->processors_address = address;
}

// Runtimes change the number with the world stopped, so the time to look is after a pause.
static void poll_processors(struct tracker *tracker, int64_t now_ns)
{
    bool has_paused = tracker->last_pause_ns != tracker->polled_pause_ns;
    bool is_starting = now_ns - tracker->process->row.start_ns < PROCESSORS_POLL_NS;
    if (!has_paused && !is_starting && now_ns - tracker->polled_ns < PROCESSORS_POLL_NS)
        return;
    tracker->polled_ns = now_ns;
    tracker->polled_pause_ns = tracker->last_pause_ns;
    uint32_t count;
    if (remote_read_memory(tracker->process->row.pid, tracker->processors_address, &count,
                           sizeof count))
        tracker_set_processors(tracker, count, has_paused ? tracker->last_pause_ns : now_ns);
}

void tracker_tick(struct tracker *tracker, int64_t now_ns)
{
    write_finished(tracker, session_horizon_ns(tracker->session) - HOLD_NS);
    if (tracker->processors_address)
        poll_processors(tracker, now_ns);
}

void tracker_lose(struct tracker *tracker, struct span gap)
{
    // The gap itself has a row of its own. The pauses that reach into it lengthen it.
    int64_t sure_ns = stop_looking(tracker, gap.start_ns);
    int64_t dropped_ns = pairing_lose(&tracker->pairing, gap);
    probe_coverage_cut_pauses(&tracker->coverage,
                              (struct span){MIN(sure_ns, dropped_ns), gap.start_ns});
    tracker->has_begun = false;
    tracker->blind_ns = gap.end_ns;
}

void tracker_forget(struct tracker *tracker)
{
    pairing_forget_stacks(&tracker->pairing);
}

void tracker_finish(struct tracker *tracker, int64_t end_ns)
{
    write_finished(tracker, INT64_MAX);
    turn_off(tracker, end_ns);
    int64_t sure_ns = stop_looking(tracker, end_ns);
    if (sure_ns < end_ns)
        probe_coverage_end_pauses(&tracker->coverage, sure_ns);

    int64_t unended = tracker->pairing.unended, cut_off = tracker->began_unseen;
    for (guint i = 0; i < tracker->pairing.open->len; i++)
        cut_off += g_array_index(tracker->pairing.open, struct interval, i).is_pause;
    uint32_t id = tracker->process->row.id;
    if (unended)
        writer_add_note(tracker->writer, &note_probes_unended, id, NONE, NULL,
                        NOTE_NUMBER("calls", unended));
    if (cut_off)
        writer_add_note(tracker->writer, &note_probes_cut_off, id, NONE, NULL,
                        NOTE_NUMBER("pauses", cut_off));
}
