// Until a request is read, it waits for the thread that reads it, whatever that does. After that a
// thread explains it only while it stays in one turn, and not at all in a runtime that moves tasks
// among threads: see engagement.h. A cause is named only if it took over half of the wait. For
// running code, the stack is the innermost call that has two thirds of the samples. A lock's holder
// is the thread at the end of the chain of wakers.
#include "analyzers/spikes/blame.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/ranges.h"
#include "analyzers/spikes/engagement.h"
#include "analyzers/spikes/telling_frames.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/homes.h"
#include "analyzers/timeline/throttled.h"

// Work is not to blame for a wait of which it took less than this share, however long it was.
#define STRETCHED_WORK_SHARE 0.2
#define CONTENDED_SHARE 0.2

static bool stops_whole_process(const struct path_step *step)
{
    return !step->link && (step->end == PATH_END_PAUSE || step->end == PATH_END_FREEZE ||
                           step->end == PATH_END_QUOTA);
}

// A thread that polls is ready for other work, even if too little is known to call that its home.
static bool polls_at_leisure(struct analysis *analysis, const struct path_step *step)
{
    const struct path_link *first = path_first_link(step);
    return g_strcmp0(first ? first->on : step->on, "poll") == 0 &&
           !thread_has_home(analysis, first ? first->thread_id : step->thread_id);
}

static void push_part(GArray *steps, struct path_step step, struct span part)
{
    struct path_step *last =
        steps->len ? &g_array_index(steps, struct path_step, steps->len - 1) : NULL;
    step.start_ns = part.start_ns;
    step.end_ns = part.end_ns;
    if (span_length(part) == 0)
        return;
    if (last && ((last->task && step.task) ||
                 (last->state == PATH_UNATTRIBUTED && step.state == PATH_UNATTRIBUTED &&
                  !step.stop && !last->stop)))
        last->end_ns = part.end_ns;
    else
        g_array_append_val(steps, step);
}

// No thread's state says anything of a task that is parked, unless the whole process stands still.
static void lay_task_wait(struct path *path, const struct delay *delay)
{
    const struct task_wait *wait = &delay->task;
    const struct path_step parked = {
        .process_id = delay->process_id,
        .thread_id = delay->thread_id,
        .state = wait->holder_activity == ACTIVITY_RUNNING ? PATH_RUNNING : PATH_ASLEEP,
        .end = PATH_END_TASK,
        .on = "lock",
        .stack_id = wait->holder_stack_id ?: wait->stack_id,
        .kinds = KIND_BIT(KIND_LOCK),
        .estimated = true,
        .task = wait};
    g_autoptr(GArray) steps = path->steps;
    path->steps = g_array_new(false, false, sizeof(struct path_step));
    for (guint i = 0; i < steps->len; i++) {
        const struct path_step *step = &g_array_index(steps, struct path_step, i);
        struct span part = span_clip((struct span){step->start_ns, step->end_ns}, wait->span);
        if (stops_whole_process(step) || span_length(part) == 0)
            part = (struct span){step->end_ns, step->end_ns};
        push_part(path->steps, *step, (struct span){step->start_ns, part.start_ns});
        push_part(path->steps, parked, part);
        push_part(path->steps, *step, (struct span){part.end_ns, step->end_ns});
    }
}

struct path *delay_path(struct analysis *analysis, const struct delay *delay, struct span span)
{
    struct analysis *process = analysis_find(analysis->all, delay->process_id);
    if (delay->shown_by == SPIKE_PAUSE && !timeline_lane(timeline_of(process), delay->thread_id) &&
        ranges_overlap(timeline_of(process)->stopped, span) == span_length(span))
        return path_of_pause(process, span);
    struct path *path = path_of(analysis, delay->thread_id, span);
    const struct path_step blank = {.process_id = delay->process_id,
                                    .thread_id = delay->thread_id,
                                    .name = analysis->recording->threads[delay->thread_id].name};
    g_autoptr(GArray) whole = path->steps;
    g_autoptr(GArray) gaps = spans_new();
    path->steps = g_array_new(false, false, sizeof(struct path_step));
    for (guint i = 0; i < whole->len; i++) {
        const struct path_step *step = &g_array_index(whole, struct path_step, i);
        struct span unbound = {MAX(step->start_ns, delay->bound_ns), step->end_ns};
        g_array_set_size(gaps, 0);
        if (span_length(unbound) > 0 && !stops_whole_process(step)) {
            if (delay->engaged && !polls_at_leisure(analysis, step))
                ranges_gaps(delay->engaged, unbound, gaps);
            else
                g_array_append_val(gaps, unbound);
        }
        int64_t at_ns = step->start_ns;
        for (guint n = 0; n < gaps->len; n++) {
            struct span gap = g_array_index(gaps, struct span, n);
            push_part(path->steps, *step, (struct span){at_ns, gap.start_ns});
            push_part(path->steps, blank, gap);
            at_ns = gap.end_ns;
        }
        push_part(path->steps, step->state == PATH_UNATTRIBUTED && !step->stop ? blank : *step,
                  (struct span){at_ns, step->end_ns});
    }
    if (span_length(delay->task.span) > 0)
        lay_task_wait(path, delay);
    return path;
}

// One step, as the first thread saw it and at the end of its chain.
struct reading_of_step {
    const struct path_step *step;
    struct hold holds[2];
};
enum level { OWN, HOLDER };

static void add_stacks(struct analysis *analysis, const struct path_step *step,
                       const struct hold *hold, struct tally *stacks)
{
    if (hold->kind != HOLD_CODE) {
        if (hold->stack_id)
            tally_add(stacks, hold->stack_id, hold->ns);
        return;
    }
    g_autoptr(Tally) charges = tally_new();
    path_step_charge(analysis, step, charges);
    g_autoptr(GArray) shares = tally_shares(charges);
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        if (share.id && !charge_name(share.id))
            tally_add(stacks, share.id, share.ns);
    }
}

// The system call that most of a tally's stacks are in; NULL if there is none.
static const char *usual_syscall(const struct recording *recording, const struct tally *stacks)
{
    g_autoptr(GArray) shares = tally_shares(stacks);
    g_autoptr(Tally) calls = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        GQuark call = g_quark_from_string(stack_syscall(recording, share.id));
        tally_add(calls, call, share.ns);
        if (2 * tally_get(calls, call) > tally_total(stacks))
            return g_quark_to_string(call);
    }
    return NULL;
}

// All the holds of one kind as one: the longest of those at the place that took most.
static struct hold sum_up(struct analysis *analysis, const GArray *readings, enum level level,
                          enum hold_kind kind)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(Tally) stacks = tally_new(), by_kinds = tally_new(), by_other = tally_new();
    const struct reading_of_step *all = (const struct reading_of_step *)readings->data;
    for (guint i = 0; i < readings->len; i++) {
        const struct hold *hold = &all[i].holds[level];
        if (hold->kind == kind && hold->ns) {
            add_stacks(analysis, all[i].step, hold, stacks);
            tally_add(by_kinds, hold->kinds, hold->ns);
            if (hold->other)
                tally_add(by_other, g_quark_from_string(hold->other), hold->ns);
        }
    }
    uint32_t stack_id = kind == HOLD_CODE ? frames_in_common(recording, stacks)
                                          : tally_leader(stacks, recording).id;
    bool by_place = kind != HOLD_CODE && kind < HOLD_CPU && stack_id;
    struct hold sum = {kind};
    for (guint i = 0; i < readings->len; i++) {
        const struct hold *hold = &all[i].holds[level];
        if (hold->kind == kind && hold->ns > sum.ns && (!by_place || hold->stack_id == stack_id))
            sum = *hold;
    }
    g_autoptr(GArray) kinds = tally_shares(by_kinds);
    sum.kinds = kinds->len ? (uint16_t)g_array_index(kinds, struct share, 0).id : 0;
    g_autoptr(GArray) others = tally_shares(by_other);
    if (kind == HOLD_CPU && others->len)
        sum.other = g_quark_to_string(g_array_index(others, struct share, 0).id);
    if (kind == HOLD_CODE)
        sum.syscall = usual_syscall(recording, stacks);
    sum.stack_id = stack_id;
    sum.ns = tally_total(by_kinds);
    return sum;
}

// The kind that took over half of `whole_ns`. Rivals stretch whatever a thread runs, so their time
// counts with its work where that alone would have made a spike. And a quota shows in only some of
// the waits that it causes.
static enum hold_kind prevailing(const int64_t ns[HOLD_KIND_COUNT], int64_t whole_ns)
{
    int64_t ran_ns = ns[HOLD_CODE], denied_ns = ns[HOLD_CPU] + ns[HOLD_QUOTA];
    if (2 * (ran_ns + ns[HOLD_CPU]) > whole_ns && ran_ns > ns[HOLD_QUOTA] &&
        ran_ns >= MIN(ns[HOLD_CPU], MAX(SPIKE_LEAST_NS, STRETCHED_WORK_SHARE * whole_ns)))
        return HOLD_CODE;
    for (enum hold_kind kind = HOLD_CODE; kind < HOLD_KIND_COUNT; kind++)
        if (2 * ns[kind] > whole_ns)
            return kind;
    if (2 * (ran_ns + denied_ns) <= whole_ns)
        return HOLD_UNKNOWN;
    return ns[HOLD_CPU] > ns[HOLD_QUOTA] ? HOLD_CPU : HOLD_QUOTA;
}

static struct hold holder_of(struct analysis *analysis, GArray *readings, const struct hold *own)
{
    int64_t ns[HOLD_KIND_COUNT] = {0}, followed_ns = 0;
    for (guint i = 0; i < readings->len; i++) {
        struct hold *holds = g_array_index(readings, struct reading_of_step, i).holds;
        if (holds[OWN].kind != own->kind)
            holds[HOLDER] = (struct hold){0};
        ns[holds[HOLDER].kind] += holds[HOLDER].ns;
        followed_ns += holds[HOLDER].ns;
    }
    return 2 * followed_ns > own->ns ? sum_up(analysis, readings, HOLDER, prevailing(ns, own->ns))
                                     : (struct hold){0};
}

static bool is_lock(enum hold_kind kind)
{
    return kind == HOLD_LOCK || kind == HOLD_KERNEL_LOCK;
}

// Whoever ends a wait may have come by the lock only just before. So a thread that was not seen at
// work is its holder only if the wait was mostly for that one, and it can keep a lock while idle:
// one that serves a single client can, and a pool's worker cannot.
static bool is_credible(struct analysis *analysis, const GArray *readings,
                        const struct blame *blame)
{
    const struct hold *holder = &blame->holder;
    if (!holder->thread_id || (holder->kind != HOLD_IDLE && holder->kind != HOLD_UNKNOWN))
        return true;
    int64_t ns = 0;
    for (guint i = 0; i < readings->len; i++) {
        const struct hold *hold = &g_array_index(readings, struct reading_of_step, i).holds[HOLDER];
        ns += hold->thread_id == holder->thread_id ? hold->ns : 0;
    }
    return 2 * ns > blame->own.ns &&
           (holder->kind != HOLD_IDLE ||
            habit_of(analysis->all, holder->thread_id)->duty != DUTY_WORKER);
}

// For how long the last thread of a step's chain kept the one before it waiting, at a stretch.
static int64_t tenure_ns(const struct path_step *step)
{
    if (step->waker_id || step->end == PATH_END_OUTSIDER || (step->task && step->task->is_one_hold))
        return step->end_ns - step->start_ns;
    const struct path_link *link = step->link;
    return link ? MAX(link->end_ns - link->start_ns, link->unbroken_ns) : 0;
}

struct blame blame_of(struct analysis *analysis, const struct delay *delay)
{
    g_autoptr(Path) path = delay_path(analysis, delay, delay->span);
    g_autoptr(GArray) readings = g_array_new(false, false, sizeof(struct reading_of_step));
    int64_t ns[HOLD_KIND_COUNT] = {0}, length_ns = span_length(delay->span);
    struct blame blame = {0};
    for (guint i = 0; i < path->steps->len; i++) {
        struct reading_of_step reading = {&g_array_index(path->steps, struct path_step, i)};
        if (reading.step->state == PATH_UNATTRIBUTED && !reading.step->stop)
            continue;
        holds_of_step(analysis, reading.step, delay->span, &reading.holds[OWN],
                      &reading.holds[HOLDER]);
        ns[reading.holds[OWN].kind] += reading.holds[OWN].ns;
        blame.engaged_ns += reading.holds[OWN].ns;
        blame.worked_ns += hold_is_work(&reading.holds[OWN]) ? reading.holds[OWN].ns : 0;
        blame.is_one_hold |= 2 * tenure_ns(reading.step) > length_ns;
        g_array_append_val(readings, reading);
    }
    blame.own = sum_up(analysis, readings, OWN, prevailing(ns, length_ns));
    if (ns[HOLD_LOCK] + ns[HOLD_UNKNOWN] >= CONTENDED_SHARE * length_ns)
        blame.contended_id = sum_up(analysis, readings, OWN,
                                    ns[HOLD_LOCK] > ns[HOLD_UNKNOWN] ? HOLD_LOCK : HOLD_UNKNOWN)
                                 .stack_id;
    if (blame.own.kind == HOLD_UNKNOWN) {
        blame.own.thread_id = delay->thread_id;
        blame.own.stack_id = 2 * blame.own.ns > length_ns ? blame.own.stack_id : 0;
        return blame;
    }
    if (blame.own.kind < HOLD_CPU)
        blame.denied_share = (double)(ns[HOLD_CPU] + ns[HOLD_QUOTA]) / (double)length_ns;
    blame.holder = holder_of(analysis, readings, &blame.own);
    if (!is_credible(analysis, readings, &blame)) {
        blame.holder = (struct hold){0};
        // Only its waker had made it a wait for a lock.
        if (blame.own.kind == HOLD_LOCK && !(blame.own.kinds & KIND_BIT(KIND_LOCK)))
            blame.own.kind = HOLD_UNKNOWN;
    }
    // Those who queue for one pipe or socket wake each other, and all wait for its other end.
    if (!is_lock(blame.own.kind) && blame.holder.kind == blame.own.kind) {
        blame.own.other = blame.holder.other;
        blame.holder = (struct hold){0};
    }
    // What keeps the holder from running is the cause, and the lock only passes it on.
    if (blame.holder.kind >= HOLD_CPU && 2 * (blame.holder.ns + ns[blame.holder.kind]) > length_ns)
        blame = (struct blame){blame.holder, .engaged_ns = blame.engaged_ns,
                               .worked_ns = blame.worked_ns};
    else if (blame.holder.kind >= HOLD_CPU)
        blame.holder.kind = HOLD_UNKNOWN;
    if (delay_is_queued(delay) && blame.own.kind != HOLD_UNKNOWN && blame.own.kind < HOLD_CPU)
        blame.crew = crew_all_engaged(analysis, delay->thread_id, delay->span);
    return blame;
}

struct blame blame_of_spike(struct analysis *analysis, const struct delay *delay,
                            const struct blame *blame)
{
    if (blame->own.kind != HOLD_UNKNOWN)
        return *blame;
    int64_t ns = ranges_overlap(throttled_spans(analysis_find(analysis->all, delay->process_id)),
                                delay->span);
    if (2 * ns <= span_length(delay->span))
        return *blame;
    return (struct blame){{HOLD_QUOTA, ns, delay->thread_id, .kinds = KIND_BIT(KIND_THROTTLE)},
                          .engaged_ns = ns,
                          .worked_ns = ns};
}

const struct hold *blame_root(const struct blame *blame)
{
    // How a child or a peer spends its time is its own affair: the fault is to wait for it.
    return is_lock(blame->own.kind) && blame->holder.kind != HOLD_UNKNOWN ? &blame->holder
                                                                          : &blame->own;
}

static bool are_same(const char *a, const char *b)
{
    return a && b && g_str_equal(a, b);
}

static bool holds_agree(const struct recording *recording, const struct hold *a,
                        const struct hold *b)
{
    // Some of the waits for one lock may not show what they are.
    if ((a->kind == HOLD_LOCK && b->kind == HOLD_UNKNOWN) ||
        (a->kind == HOLD_UNKNOWN && b->kind == HOLD_LOCK))
        return a->stack_id && b->stack_id &&
               frames_agree(recording, a->stack_id, b->stack_id, false);
    if (a->kind != b->kind)
        return false;
    // What it waited for says more than its stack, which changes as a runtime compiles it.
    if ((a->kind == HOLD_CHILD && are_same(a->other, b->other)) ||
        (a->kind == HOLD_PIPE && are_same(a->file, b->file)) ||
        (a->kind == HOLD_PEER && are_same(a->on, b->on) && strchr(a->on, ':')))
        return true;
    if (a->kind >= HOLD_CPU || a->kind == HOLD_UNKNOWN || a->kind == HOLD_DISK)
        return true;
    // A thread asks for the GIL wherever it happens to be.
    if (a->kind == HOLD_KERNEL_LOCK || are_same(a->on, LOCK_NAME_GIL) ||
        are_same(b->on, LOCK_NAME_GIL))
        return g_strcmp0(a->on, b->on) == 0;
    return !a->stack_id || !b->stack_id ||
           frames_agree(recording, a->stack_id, b->stack_id, a->kind == HOLD_CODE);
}

bool blames_agree(const struct recording *recording, const struct blame *a, const struct blame *b)
{
    // A wait whose holder went unseen is like one at the same place whose holder was seen.
    bool one_lacks_holder = blame_root(a) == &a->own || blame_root(b) == &b->own;
    return holds_agree(recording, blame_root(a), blame_root(b)) ||
           ((one_lacks_holder || a->own.kind == HOLD_KERNEL_LOCK) &&
            holds_agree(recording, &a->own, &b->own));
}

bool blames_read_alike(const struct recording *recording, const struct blame *a,
                       const struct blame *b)
{
    return blames_agree(recording, a, b) &&
           ((blame_root(a) == &a->own) == (blame_root(b) == &b->own) ||
            holds_agree(recording, &a->own, &b->own));
}
