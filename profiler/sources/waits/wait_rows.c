#include "profiler/sources/waits/wait_rows.h"

#include "profiler/sources/waits/ledger.h"
#include "profiler/sources/waits/parties.h"
#include "profiler/stacks/spin/futex.h"

struct waiter {
    struct thread_ledger ledger;
    struct long_wait open; // its latest row, if that wait goes on; else `thread_id` is 0
    int64_t open_since_ns; // the start of that absence's first row
    uint64_t woken_ns;     // the latest wake-up whose waker's stack was taken
    uint32_t waker_stack_id;
};

// When a process's running total of throttled time was seen to change.
struct throttling {
    uint64_t total_ns, changed_ns;
};

struct wait_rows {
    struct session *session;
    struct writer *writer;
    int64_t since_ns;
    struct parties *parties;
    GHashTable *waiters;     // by struct live_thread
    GHashTable *throttlings; // by struct live_process
    struct event switched, asleep;
    int64_t stamp_ns; // for the sample that is being taken; else 0
    uint64_t address; // that it was found to wait on
    GString *name;
};

struct wait_rows *wait_rows_new(struct session *session, int64_t since_ns)
{
    struct writer *writer = session_writer(session);
    struct wait_rows *rows = g_new(struct wait_rows, 1);
    *rows = (struct wait_rows){
        session,
        writer,
        since_ns,
        parties_new(session),
        live_thread_table_new(g_free),
        live_process_table_new(g_free),
        {writer_event(writer, EVENT_SWITCH, "context-switches", "events"), EVENT_SWITCH},
        {writer_event(writer, EVENT_ASLEEP, "asleep", "ns"), EVENT_ASLEEP},
        .name = g_string_new(NULL)};
    return rows;
}

void wait_rows_free(struct wait_rows *rows)
{
    if (!rows)
        return;
    parties_free(rows->parties);
    g_hash_table_unref(rows->waiters);
    g_hash_table_unref(rows->throttlings);
    g_string_free(rows->name, true);
    g_free(rows);
}

static void *entry_of(GHashTable *table, const void *key, size_t size)
{
    void *entry = g_hash_table_lookup(table, key);
    if (!entry)
        g_hash_table_insert(table, (void *)key, entry = g_malloc0(size));
    return entry;
}

static struct waiter *waiter_of(struct wait_rows *rows, const struct live_thread *thread)
{
    return entry_of(rows->waiters, thread, sizeof(struct waiter));
}

static int64_t floor_ns(const struct wait_rows *rows, const struct live_thread *thread)
{
    return MAX(rows->since_ns, thread->row.start_ns);
}

// The thread has run since it was seen waiting, and we were not told when it began to.
static void close_unseen(struct wait_rows *rows, struct live_thread *thread, struct waiter *waiter)
{
    waiter->open.ended_by = ENDED_BY_UNKNOWN;
    writer_put(rows->writer, TABLE_LONG_WAIT, &waiter->open);
    session_hold(rows->session, thread,
                 &(struct hold_span){{waiter->open.start_ns, waiter->open.end_ns}});
    waiter->open.thread_id = 0;
}

void wait_rows_add_totals(struct wait_rows *rows, struct live_thread *thread,
                          const struct totals_message *message)
{
    struct waiter *waiter = waiter_of(rows, thread);
    if (waiter->open.thread_id && (int64_t)message->to.time_ns > waiter->open.end_ns)
        close_unseen(rows, thread, waiter);
    const struct loss gap = {SOURCE_LONG_WAITS,
                             MAX(floor_ns(rows, thread), (int64_t)message->run.time_ns),
                             (int64_t)message->to.time_ns};
    if (message->head.type == MESSAGE_GAP && gap.start_ns < gap.end_ns)
        writer_put(rows->writer, TABLE_LOSS, &gap);

    uint64_t switches = MAX(waiter->ledger.written.switches, message->from.switches);
    if (message->to.switches > switches)
        session_charge_slices(rows->session, thread, (int64_t)(message->to.switches - switches));
    struct thread_time times[LEDGER_ROWS];
    size_t count = thread_ledger_add(&waiter->ledger, message, floor_ns(rows, thread), times);
    for (size_t i = 0; i < count; i++) {
        times[i].thread_id = thread->row.id;
        writer_put(rows->writer, TABLE_THREAD_TIME, &times[i]);
        thread->process->switched_cpu_ns += times[i].cpu_ns;
    }
    struct long_turn turn;
    if (thread_ledger_turn(&waiter->ledger, message, floor_ns(rows, thread), &turn)) {
        turn.thread_id = thread->row.id;
        writer_put(rows->writer, TABLE_TURN, &turn);
    }
}

static uint32_t trace(struct wait_rows *rows, struct live_thread *thread,
                      const struct wait_report *report)
{
    if (!report->has_place)
        return 0;
    return stacks_trace(session_stacks(rows->session), thread->process->space, &report->capture)
        ->stack_id;
}

// Code is named as it is when the stack is taken, though the sample belongs to an earlier instant.
static uint32_t sample(struct wait_rows *rows, struct live_thread *thread,
                       const struct wait_report *report, const struct event *event, int64_t weight,
                       int64_t time_ns)
{
    rows->stamp_ns = time_ns;
    uint32_t stack_id = session_sample(rows->session, thread, event, weight, &report->capture);
    rows->stamp_ns = 0;
    return stack_id;
}

static uint32_t resource_of(struct wait_rows *rows, const struct wait_report *report)
{
    enum resource_kind kind = RESOURCE_OTHER;
    if (!report_resource(report, &kind, rows->name))
        return 0;
    return session_resource(rows->session, kind, rows->name->len ? rows->name->str : NULL);
}

static uint32_t waker_stack(const struct waiter *waiter, const struct absence *absence)
{
    return waiter->woken_ns == absence->woken_ns ? waiter->waker_stack_id : 0;
}

// What the rows of one absence have in common. The first begins at `start_ns`.
static struct long_wait place_row(struct wait_rows *rows, struct live_thread *thread,
                                  const struct wait_report *report, int64_t start_ns)
{
    const struct waiter *waiter = waiter_of(rows, thread);
    if (!report->has_place && waiter->open.thread_id)
        return waiter->open;
    struct long_wait row = {.thread_id = thread->row.id,
                            .syscall = report->syscall.name,
                            .descriptor = report_descriptor(report)};
    if (!report->has_place)
        return row;
    row.stack_id = sample(rows, thread, report, &rows->switched, 1, start_ns);
    if (report->syscall.subject == SUBJECT_FUTEX)
        row.address = rows->address ? rows->address : futex_waited_on(&report->capture);
    return row;
}

static void set_party(struct wait_rows *rows, struct long_wait *row, const struct other_task *task)
{
    row->by_thread_id = parties_thread(rows->parties, task);
    row->by_outsider_id = parties_outsider(rows->parties, task);
}

static void describe_sleep(struct wait_rows *rows, const struct waiter *waiter,
                           const struct wait_report *report, struct long_wait *row)
{
    const struct absence *absence = &report->message.absence;
    row->state = absence->phase == PHASE_UNINTERRUPTIBLE ? OFF_CPU_UNINTERRUPTIBLE : OFF_CPU_ASLEEP;
    // A thread that is stopped stands in a call that it has left.
    if (report->has_place && absence->hold == HOLD_NONE)
        row->resource_id = resource_of(rows, report);
    row->ended_by = absence->woken_by == WOKEN_BY_TASK        ? ENDED_BY_TASK
                    : absence->woken_by == WOKEN_BY_TIMER     ? ENDED_BY_TIMER
                    : absence->woken_by == WOKEN_BY_INTERRUPT ? ENDED_BY_INTERRUPT
                                                              : ENDED_BY_UNKNOWN;
    if (row->ended_by != ENDED_BY_TASK)
        return;
    set_party(rows, row, &absence->waker);
    row->by_stack_id = waker_stack(waiter, absence);
}

// While a quota holds a thread back, whoever has the CPU takes nothing from it.
static void describe_queue(struct wait_rows *rows, const struct live_thread *thread,
                           const struct wait_message *message, struct long_wait *row)
{
    row->state = OFF_CPU_RUNNABLE;
    row->resource_id = 0;
    row->ended_by = ENDED_BY_UNKNOWN;
    if (message->throttled_ns) {
        struct throttling *seen = entry_of(rows->throttlings, thread->process, sizeof *seen);
        if (seen->total_ns != message->throttled_ns)
            *seen = (struct throttling){message->throttled_ns, message->head.time_ns};
        if (seen->changed_ns >= message->absence.ready_ns)
            return;
    }
    set_party(rows, row, &message->rival);
    if (row->by_thread_id || row->by_outsider_id)
        row->ended_by = ENDED_BY_TASK;
}

static void put_wait(struct wait_rows *rows, struct waiter *waiter, struct long_wait *row,
                     struct span span, bool goes_on)
{
    row->start_ns = span.start_ns;
    row->end_ns = span.end_ns;
    if (goes_on)
        row->ended_by = ENDED_BY_NOTHING;
    writer_put(rows->writer, TABLE_LONG_WAIT, row);
    if (!goes_on)
        return;
    waiter->open = *row;
    waiter->open.by_thread_id = 0; // a lock's owner so far need not be the one to end the wait
}

static void tell_of_hold(struct wait_rows *rows, struct live_thread *thread,
                         const struct absence *absence, struct span sleep, bool goes_on)
{
    static const enum held_by causes[] = {[HOLD_SIGNAL] = HELD_BY_SIGNAL,
                                          [HOLD_TRACER] = HELD_BY_TRACER,
                                          [HOLD_FREEZER] = HELD_BY_FREEZER};
    if (absence->hold != HOLD_NONE && absence->hold < G_N_ELEMENTS(causes))
        session_hold(rows->session, thread,
                     &(struct hold_span){sleep, causes[absence->hold], goes_on});
}

static void add_wait(struct wait_rows *rows, struct live_thread *thread,
                     const struct wait_report *report)
{
    const struct absence *absence = &report->message.absence;
    struct waiter *waiter = waiter_of(rows, thread);
    if (waiter->open.thread_id && (int64_t)absence->start_ns > waiter->open.end_ns)
        close_unseen(rows, thread, waiter);
    // A row supersedes the one that began at the same instant.
    bool was_open = waiter->open.thread_id != 0;
    bool was_queued = was_open && waiter->open.state == OFF_CPU_RUNNABLE;
    int64_t start_ns = was_open ? waiter->open_since_ns
                       : absence->is_found
                           ? floor_ns(rows, thread)
                           : MAX(floor_ns(rows, thread), (int64_t)absence->start_ns);
    int64_t ready_ns = was_queued ? waiter->open.start_ns
                       : absence->phase == PHASE_PREEMPTED
                           ? start_ns
                           : MAX(start_ns, (int64_t)absence->ready_ns);
    const struct span sleep = {start_ns, ready_ns}, queue = {ready_ns, (int64_t)absence->end_ns};
    int64_t least_ns =
        was_open || absence->resumes ? 1 : MAX(1, (int64_t)report->message.judged_ns);
    bool has_sleep = span_length(sleep) >= least_ns || (was_open && !was_queued);
    bool has_queue =
        span_length(queue) >=
        (absence->goes_on || was_queued ? 1 : MAX(1, (int64_t)report->message.judged_ns));

    if (!has_sleep && report->has_place && (int64_t)absence->sample_ns >= start_ns)
        sample(rows, thread, report, &rows->asleep, (int64_t)absence->sample_weight_ns,
               (int64_t)absence->sample_ns);
    if (!has_sleep && !has_queue)
        return;
    const struct long_wait place = place_row(rows, thread, report, has_sleep ? start_ns : ready_ns);
    struct long_wait asleep = place, queued = place;
    waiter->open.thread_id = 0;
    waiter->open_since_ns = start_ns;
    if (has_sleep) {
        describe_sleep(rows, waiter, report, &asleep);
        put_wait(rows, waiter, &asleep, sleep, absence->goes_on && !has_queue);
        tell_of_hold(rows, thread, absence, sleep, absence->goes_on && !has_queue);
    }
    if (has_queue) {
        describe_queue(rows, thread, &report->message, &queued);
        put_wait(rows, waiter, &queued, queue, absence->goes_on);
    }
}

static void add_lock(struct wait_rows *rows, struct live_thread *thread,
                     const struct wait_report *report)
{
    const struct absence *absence = &report->message.absence;
    int64_t start_ns = MAX(floor_ns(rows, thread), (int64_t)absence->start_ns);
    struct lock_wait row = {.start_ns = start_ns,
                            .end_ns = (int64_t)absence->end_ns,
                            .weight_ns = (int64_t)absence->end_ns - start_ns,
                            .process_id = thread->process->row.id,
                            .thread_id = thread->row.id,
                            .resource_id = resource_of(rows, report),
                            .stack_id = trace(rows, thread, report),
                            .holder_thread_id = parties_thread(rows->parties, &absence->waker),
                            .source = SOURCE_KERNEL_LOCKS};
    if (row.holder_thread_id) {
        row.holder_evidence = KNOWN_BY_WAKER;
        row.holder_stack_id = waker_stack(waiter_of(rows, thread), absence);
    }
    if (row.weight_ns > 0)
        writer_put(rows->writer, TABLE_LOCK_WAIT, &row);
}

static void add_waker(struct wait_rows *rows, struct live_thread *thread,
                      const struct wait_report *report)
{
    const struct live_thread *woken =
        session_thread(rows->session, (pid_t)report->message.woken_tid);
    if (!woken)
        return;
    struct waiter *waiter = waiter_of(rows, woken);
    waiter->woken_ns = report->message.head.time_ns;
    waiter->waker_stack_id = trace(rows, thread, report);
}

void wait_rows_add_report(struct wait_rows *rows, struct live_thread *thread,
                          const struct wait_report *report)
{
    if (report->message.head.type == MESSAGE_WAIT)
        add_wait(rows, thread, report);
    else if (report->message.head.type == MESSAGE_LOCK)
        add_lock(rows, thread, report);
    else if (report->message.head.type == MESSAGE_WAKER)
        add_waker(rows, thread, report);
}

void wait_rows_inspect(struct wait_rows *rows, struct sample *row)
{
    if (!rows->stamp_ns)
        return;
    row->time_ns = rows->stamp_ns;
    rows->address = row->wait == WAIT_NONE ? 0 : row->address;
}

void wait_rows_thread_ended(struct wait_rows *rows, const struct live_thread *thread)
{
    parties_thread_ended(rows->parties, thread);
    g_hash_table_remove(rows->waiters, thread);
}

void wait_rows_process_ended(struct wait_rows *rows, const struct live_process *process)
{
    g_hash_table_remove(rows->throttlings, process);
}

void wait_rows_forget(struct wait_rows *rows)
{
    parties_forget(rows->parties);
    GHashTableIter each;
    g_hash_table_iter_init(&each, rows->waiters);
    for (struct waiter *waiter; g_hash_table_iter_next(&each, NULL, (void **)&waiter);)
        waiter->open.stack_id = waiter->open.resource_id = waiter->waker_stack_id = 0;
}
