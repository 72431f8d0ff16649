// It reads /proc/PID/task/TID/syscall and copies the stack with process_vm_readv. Neither stops the
// thread nor interrupts its system call. It sees no kernel frames and no preempted thread, and
// /proc does not show the frame pointer, so a stack for which the unwinder has to search is marked
// as guessed. A thread that has been idle for LIVELY_NS has its first new sleep caught only if that
// lasts about 20 ms.
#include "profiler/sources/sleep_poll.h"

#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/sources/task_files.h"

#define TICK_LIMIT_NS (8 * NS_PER_MS)
#define TIME_SHARE 0.05
// Time that may be spent ahead of that share: enough for some thousands of threads at attach.
#define CREDIT_LIMIT_NS (300 * NS_PER_MS)
// Switch records come too late to announce a short sleep, so a thread that has run lately is looked
// at in every tick, whatever its last record says.
#define LIVELY_NS (500 * NS_PER_MS)
#define SUSPECTS_PER_TICK 8
// Without switch records, an idle thread's sleep gets a sample this often.
#define IDLE_REPEAT_NS NS_PER_S

// How soon a thread is looked at. Each has a queue, which is served in turn.
enum urgency {
    URGENCY_OWED,    // it is in a sleep that has no stack, as far as we know
    URGENCY_LIVELY,  // it may be at any moment
    URGENCY_SUSPECT, // it has long been idle, but no switch record would tell us of a change
    URGENCY_NONE,    // there is no need until its next switch record
};

struct sleeper {
    struct live_thread *thread;
    GList link; // in the queue of its urgency
    enum urgency urgency;
    bool hidden;           // gone, or not ours to read
    bool has_switch_stack; // for its latest switch-out
    int64_t looked_ns;
    int64_t ran_ns; // the latest sign that it ran; 0 for none

    // The sleep that was read last.
    int64_t read_ns; // 0 for none
    struct schedstat totals;
    struct sample row; // as it was written; thread_id is 0 if it cannot be repeated
    GQueue held;       // struct held_stack, oldest first
};

// A reading is of the present, while mappings and execs are known only up to the session's horizon.
// So it is held until the records have caught up with it.
struct held_stack {
    struct sleeper *sleeper;
    GList link; // in sleep_poll.held
    int64_t weight_ns;
    struct capture capture;
    uint8_t bytes[];
};

struct sleep_poll {
    struct session *session;
    GHashTable *sleepers; // by struct live_thread
    GQueue queues[URGENCY_NONE];
    GQueue held; // struct held_stack, oldest first
    uint8_t *stack;
    size_t stack_bytes;
    struct event event;
    struct coverage coverage;
    bool standing_by;
    int64_t in_charge_ns; // since when it has not been standing by
    int64_t credit_ns, ticked_ns;
};

struct sleep_poll *sleep_poll_new(struct session *session)
{
    const struct profiler_options *options = session_options(session);
    struct sleep_poll *poll = g_new(struct sleep_poll, 1);
    *poll = (struct sleep_poll){
        .session = session,
        .sleepers = live_thread_table_new(g_free),
        .stack_bytes = options->call_graph == CALL_GRAPH_NONE ? 0 : options->stack_bytes,
        .event = {.kind = EVENT_ASLEEP, .name = "asleep", .unit = "ns"},
        .coverage = {.source = SOURCE_SWITCH_STACKS,
                     .evidence = EVIDENCE_SAMPLED,
                     .period_ns = SLEEP_POLL_PERIOD_NS},
        .credit_ns = CREDIT_LIMIT_NS,
        .ticked_ns = clock_now_ns(),
    };
    poll->stack = g_malloc(poll->stack_bytes);
    poll->event.id =
        writer_event(session_writer(session), EVENT_ASLEEP, poll->event.name, poll->event.unit);
    return poll;
}

static struct held_stack *take_oldest(struct sleep_poll *poll, struct sleeper *sleeper)
{
    struct held_stack *stack = g_queue_pop_head(&sleeper->held);
    g_queue_unlink(&poll->held, &stack->link);
    return stack;
}

static void drop_held(struct sleep_poll *poll, struct sleeper *sleeper)
{
    while (sleeper->held.length)
        g_free(take_oldest(poll, sleeper));
}

void sleep_poll_free(struct sleep_poll *poll)
{
    if (!poll)
        return;
    while (poll->held.head)
        drop_held(poll, ((struct held_stack *)poll->held.head->data)->sleeper);
    g_hash_table_unref(poll->sleepers);
    g_free(poll->stack);
    g_free(poll);
}

static void write_held(struct sleep_poll *poll, struct sleeper *sleeper, int64_t until_ns)
{
    const struct held_stack *next;
    while ((next = g_queue_peek_head(&sleeper->held)) && next->capture.time_ns <= until_ns) {
        g_autofree struct held_stack *stack = take_oldest(poll, sleeper);
        sleeper->row.stack_id = session_sample(poll->session, sleeper->thread, &poll->event,
                                               stack->weight_ns, &stack->capture);
    }
}

static void write_all_held(struct sleep_poll *poll, int64_t until_ns)
{
    const struct held_stack *next;
    while ((next = g_queue_peek_head(&poll->held)) && next->capture.time_ns <= until_ns)
        write_held(poll, next->sleeper, until_ns);
}

// After a gap in the switch records, a sleep that goes on is entered anew, and needs a new stack.
static bool sleep_lacks_a_stack(const struct sleeper *sleeper)
{
    int64_t tried_ns = sleeper->read_ns ? sleeper->read_ns : sleeper->looked_ns;
    return sleeper->thread->state == STATE_ASLEEP && !sleeper->has_switch_stack &&
           tried_ns < sleeper->thread->state_ns;
}

static enum urgency urgency_of(const struct sleep_poll *poll, const struct sleeper *sleeper,
                               int64_t now_ns)
{
    const struct live_thread *thread = sleeper->thread;
    if (sleeper->hidden)
        return URGENCY_NONE;
    if (!sleeper->looked_ns || sleep_lacks_a_stack(sleeper))
        return URGENCY_OWED;
    if (poll->standing_by)
        return URGENCY_NONE;
    if (sleeper->ran_ns && now_ns - sleeper->ran_ns < LIVELY_NS)
        return URGENCY_LIVELY;
    return thread->state == STATE_UNKNOWN ? URGENCY_SUSPECT : URGENCY_NONE;
}

static void leave_queue(struct sleep_poll *poll, struct sleeper *sleeper)
{
    if (sleeper->urgency != URGENCY_NONE)
        g_queue_unlink(&poll->queues[sleeper->urgency], &sleeper->link);
    sleeper->urgency = URGENCY_NONE;
}

// It keeps its place if its urgency is the same.
static void requeue(struct sleep_poll *poll, struct sleeper *sleeper, int64_t now_ns)
{
    enum urgency urgency = urgency_of(poll, sleeper, now_ns);
    if (urgency == sleeper->urgency)
        return;
    leave_queue(poll, sleeper);
    sleeper->urgency = urgency;
    if (urgency != URGENCY_NONE)
        g_queue_push_tail_link(&poll->queues[urgency], &sleeper->link);
}

void sleep_poll_stand_by(struct sleep_poll *poll, bool stand_by, int64_t time_ns)
{
    poll->standing_by = stand_by;
    poll->in_charge_ns = time_ns;
    writer_uncover(session_writer(poll->session), &poll->coverage, time_ns);
    GHashTableIter each;
    g_hash_table_iter_init(&each, poll->sleepers);
    for (void *sleeper; g_hash_table_iter_next(&each, NULL, &sleeper);)
        requeue(poll, sleeper, time_ns);
}

void sleep_poll_thread_began(struct sleep_poll *poll, struct live_thread *thread)
{
    struct sleeper *sleeper = g_new(struct sleeper, 1);
    *sleeper = (struct sleeper){.thread = thread, .link.data = sleeper, .urgency = URGENCY_NONE};
    g_hash_table_insert(poll->sleepers, thread, sleeper);
    requeue(poll, sleeper, thread->row.start_ns);
}

void sleep_poll_thread_ended(struct sleep_poll *poll, struct live_thread *thread)
{
    struct sleeper *sleeper = g_hash_table_lookup(poll->sleepers, thread);
    write_held(poll, sleeper, thread->row.end_ns);
    drop_held(poll, sleeper); // these are of the program that it has exec'd
    leave_queue(poll, sleeper);
    g_hash_table_remove(poll->sleepers, thread);
}

void sleep_poll_switched(struct sleep_poll *poll, struct live_thread *thread)
{
    struct sleeper *sleeper = g_hash_table_lookup(poll->sleepers, thread);
    if (!sleeper)
        return;
    write_held(poll, sleeper, thread->state_ns);
    if (thread->state == STATE_RUNNING || thread->state == STATE_UNKNOWN)
        sleeper->has_switch_stack = false;
    if (thread->state == STATE_RUNNING)
        sleeper->ran_ns = MAX(sleeper->ran_ns, thread->state_ns);
    requeue(poll, sleeper, thread->state_ns);
}

void sleep_poll_inspect(struct sleep_poll *poll, struct live_thread *thread, enum event_kind kind,
                        const struct sample *row)
{
    struct sleeper *sleeper = g_hash_table_lookup(poll->sleepers, thread);
    if (!sleeper)
        return;
    if (kind == EVENT_ASLEEP) {
        sleeper->row = *row;
    } else if (kind == EVENT_SWITCH) {
        sleeper->has_switch_stack = true;
    } else if (kind == EVENT_CLOCK) {
        sleeper->ran_ns = MAX(sleeper->ran_ns, row->time_ns);
        requeue(poll, sleeper, row->time_ns);
    }
}

void sleep_poll_forget(struct sleep_poll *poll)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, poll->sleepers);
    for (void *sleeper; g_hash_table_iter_next(&each, NULL, &sleeper);)
        ((struct sleeper *)sleeper)->row.thread_id = 0;
}

void sleep_poll_stop(struct sleep_poll *poll, int64_t end_ns)
{
    write_all_held(poll, end_ns);
}

static void hold(struct sleep_poll *poll, struct sleeper *sleeper, const struct capture *capture,
                 int64_t weight_ns)
{
    struct held_stack *stack = g_malloc(sizeof *stack + capture->stack_bytes);
    *stack = (struct held_stack){sleeper, {.data = stack}, weight_ns, *capture};
    if (capture->stack_bytes)
        stack->capture.stack = memcpy(stack->bytes, poll->stack, capture->stack_bytes);
    g_queue_push_tail(&sleeper->held, stack);
    g_queue_push_tail_link(&poll->held, &stack->link);
}

static void note_refusal(struct sleep_poll *poll)
{
    writer_add_note(session_writer(poll->session), &note_sleeps_unreadable, 0, NONE, NULL);
}

// `totals` were read just before, or are NULL if the kernel keeps none. If they are the same
// afterwards, no switch-in fell inside the read; unlike switch records, they cannot be shed.
static enum task_sight read_sleep(struct sleep_poll *poll, const struct sleeper *sleeper,
                                  const struct schedstat *totals, struct capture *capture)
{
    pid_t pid = (pid_t)sleeper->thread->process->row.pid, tid = (pid_t)sleeper->thread->row.tid;
    *capture = (struct capture){.tid = tid};
    enum task_sight sight = task_registers(pid, tid, &capture->registers);
    if (sight != TASK_ASLEEP)
        return sight;
    capture->time_ns = clock_now_ns();
    capture->ip = capture->registers.value[arch.pc];
    capture->stack_bytes =
        task_copy_memory(tid, capture->registers.value[arch.sp], poll->stack, poll->stack_bytes);

    if (totals) {
        struct schedstat after;
        bool same = task_schedstat(pid, tid, &after) && schedstat_equal(totals, &after);
        return same ? TASK_ASLEEP : TASK_AWAKE;
    }
    struct registers after;
    bool same = task_registers(pid, tid, &after) == TASK_ASLEEP &&
                memcmp(&after, &capture->registers, sizeof after) == 0;
    return same ? TASK_ASLEEP : TASK_AWAKE;
}

// The thread has not run since its stack was read. Returns whether that needs no new reading.
static bool sleep_goes_on(struct sleep_poll *poll, struct sleeper *sleeper, int64_t now_ns)
{
    if (sleep_lacks_a_stack(sleeper))
        return false;
    if (sleeper->thread->state != STATE_UNKNOWN || sleeper->held.length)
        return true;
    if (!sleeper->row.thread_id)
        return false;
    int64_t unsampled_ns = now_ns - MAX(sleeper->row.time_ns, sleeper->thread->state_ns);
    if (now_ns - sleeper->ran_ns < LIVELY_NS || unsampled_ns >= IDLE_REPEAT_NS) {
        sleeper->row.time_ns = now_ns;
        sleeper->row.weight = unsampled_ns;
        writer_put(session_writer(poll->session), TABLE_SAMPLE, &sleeper->row);
    }
    return true;
}

static void look(struct sleep_poll *poll, struct sleeper *sleeper, int64_t now_ns)
{
    const struct live_thread *thread = sleeper->thread;
    bool first = !sleeper->looked_ns;
    // A thread that was out of the queues has been awake for no longer than records take to come.
    int64_t weight_ns =
        CLAMP(now_ns - MAX(sleeper->looked_ns, thread->row.start_ns), 0, 2 * SLEEP_POLL_PERIOD_NS);
    sleeper->looked_ns = now_ns;

    struct schedstat totals;
    bool counted = task_schedstat((pid_t)thread->process->row.pid, (pid_t)thread->row.tid, &totals);
    bool still = counted && schedstat_equal(&totals, &sleeper->totals);
    if (still && sleeper->read_ns && sleep_goes_on(poll, sleeper, now_ns))
        return;

    struct capture capture;
    enum task_sight sight = read_sleep(poll, sleeper, counted ? &totals : NULL, &capture);
    if (sight == TASK_AWAKE || (counted && !still && !first))
        sleeper->ran_ns = now_ns;
    sleeper->hidden = sight == TASK_GONE || sight == TASK_REFUSED;
    sleeper->read_ns = sight == TASK_ASLEEP ? capture.time_ns : 0;
    if (counted)
        sleeper->totals = totals;
    if (sight == TASK_REFUSED)
        note_refusal(poll);
    if (sight == TASK_ASLEEP)
        hold(poll, sleeper, &capture, weight_ns);
    // Coverage is claimed only once a reading has shown that we may read.
    if (!sleeper->hidden && !poll->standing_by)
        writer_cover(session_writer(poll->session), &poll->coverage,
                     MAX(poll->in_charge_ns, thread->row.start_ns));
}

// Looks at up to `limit` threads from the head of a queue, each at most once in a tick.
static void serve(struct sleep_poll *poll, enum urgency urgency, unsigned limit,
                  int64_t deadline_ns)
{
    GQueue *queue = &poll->queues[urgency];
    for (unsigned left = MIN(limit, queue->length); left > 0; left--) {
        struct sleeper *sleeper = queue->head->data;
        int64_t now_ns = clock_now_ns();
        if (now_ns >= deadline_ns || sleeper->looked_ns >= poll->ticked_ns)
            return;
        look(poll, sleeper, now_ns);
        leave_queue(poll, sleeper);
        requeue(poll, sleeper, now_ns);
    }
}

void sleep_poll_tick(struct sleep_poll *poll, int64_t now_ns)
{
    write_all_held(poll, session_horizon_ns(poll->session));

    int64_t earned_ns = (int64_t)((double)(now_ns - poll->ticked_ns) * TIME_SHARE);
    poll->credit_ns = MIN(poll->credit_ns + earned_ns, CREDIT_LIMIT_NS);
    poll->ticked_ns = now_ns;

    int64_t start_ns = clock_now_ns(), allowed_ns = MIN(poll->credit_ns, TICK_LIMIT_NS);
    // Threads that switch all the time are always owed a look, and must not starve the rest.
    serve(poll, URGENCY_OWED, UINT_MAX, start_ns + allowed_ns * 3 / 4);
    serve(poll, URGENCY_SUSPECT, SUSPECTS_PER_TICK, start_ns + allowed_ns * 7 / 8);
    serve(poll, URGENCY_LIVELY, UINT_MAX, start_ns + allowed_ns);
    // Beyond the limit we were preempted, which is no cost.
    poll->credit_ns -= MIN(clock_now_ns() - start_ns, MAX(allowed_ns, 0));
}
