// Whom a sleep waits for:
// - Sleeps on one futex word or kernel lock are one queue: see analyzers/timeline/releases.h. Where
//   each waiter sleeps on something of its own, as PostgreSQL's do, they are followed back one by
//   one. If such a lock lets newcomers jump the queue, a newcomer that wakes one of them may be
//   charged for the earlier holder's time.
// - A waker that was waiting for new work is not the cause of that time, which stays with the
//   waiter.
// - An interrupt has no waker, and the thread that it landed on is innocent. A kernel worker stands
//   for its device. A waker outside the target has only a name, and ends the path.
// - A wait that has not ended has no waker. If it is for a glibc mutex that has not changed hands
//   since, the path goes on with the owner, which is unknown in another pid namespace. In a
//   deadlock it ends where it comes round.
// - Short waits have no wakers, and are placed from totals.
//
// The perf engine records no wakers. That would take a second tracepoint on every CPU, which only
// root can open, and which the budget would shed with the switches on any busy server.
#include "analyzers/spikes/path.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/engagement.h"
#include "analyzers/timeline/homes.h"
#include "analyzers/timeline/owners.h"
#include "analyzers/timeline/releases.h"

// A longer chain of waits is not followed, since each takes room on our stack.
enum { DEEPEST_CHAIN = 4096 };

const char *const path_state_names[] = {"unattributed", "running", "runnable",
                                        "asleep",       "frozen",  NULL};

struct walk {
    struct analysis *all;
    struct path *path;
    GHashTable *chain;     // the ids of the threads that are being followed
    struct tally *awaited; // by row of long_waits: for how long the path has waited for its end
};

// A thread that is being followed, and on whose behalf.
struct visit {
    uint32_t thread_id;
    const struct path_link *link; // NULL for the first thread
    int64_t released_ns;          // when it had let the waiter go
    struct path_step otherwise;   // for the time that it does not explain
};

static void follow(struct walk *walk, const struct visit *visit, struct span span);

static void push(struct walk *walk, struct path_step step, struct span span)
{
    if (span_length(span) == 0)
        return;
    GArray *steps = walk->path->steps;
    struct path_step *last =
        steps->len ? &g_array_index(steps, struct path_step, steps->len - 1) : NULL;
    if (last && last->thread_id == step.thread_id && last->state == step.state &&
        last->end == step.end && last->stack_id == step.stack_id && last->kinds == step.kinds &&
        last->estimated == step.estimated && last->wait == step.wait && last->stop == step.stop &&
        last->link == step.link && last->waker_id == step.waker_id) {
        last->end_ns = span.end_ns;
        return;
    }
    step.start_ns = span.start_ns;
    step.end_ns = span.end_ns;
    g_array_append_val(steps, step);
}

// `own` is the waiter's step, and names the thread that it waits for.
static struct path_link *add_link(struct walk *walk, const struct path_step *own,
                                  uint32_t waker_stack_id, struct span span)
{
    const struct path_link link = {span.start_ns, span.end_ns,    own->thread_id,
                                   own->stack_id, own->on,        own->wait,
                                   own->waker_id, waker_stack_id, own->link};
    g_ptr_array_add(walk->path->links, g_memdup2(&link, sizeof link));
    return walk->path->links->pdata[walk->path->links->len - 1];
}

// `own` is the waiter's step for `span`, and names the waker. `release` is the sleep that the waker
// ended then; NULL if it still has the lock.
static void follow_waker(struct walk *walk, struct path_step own, const struct long_wait *release,
                         struct span span)
{
    // A thread that let the waiter go was in no deadlock with it: the chain only went astray.
    bool comes_round = g_hash_table_contains(walk->chain, GUINT_TO_POINTER(own.waker_id));
    if (comes_round)
        own.end = release ? PATH_END_UNKNOWN : PATH_END_CYCLE;
    if (comes_round || g_hash_table_size(walk->chain) >= DEEPEST_CHAIN) {
        push(walk, own, span);
        return;
    }
    struct path_link *link = add_link(walk, &own, release ? release->by_stack_id : 0, span);
    // A timeout of any waiter in the chain ends a link, and leaves the holder's turn as it was.
    if (release) {
        uint32_t row = (uint32_t)(release - walk->all->recording->long_waits);
        tally_add(walk->awaited, row, span_length(span));
        link->unbroken_ns = tally_get(walk->awaited, row);
    }
    struct visit visit = {own.waker_id, link, release ? release->end_ns : INT64_MAX, own};
    follow(walk, &visit, span);
}

// The owner's lane may be only estimated there, so its samples stand for it.
static void follow_owners(struct walk *walk, const GArray *tenures, struct path_step own,
                          struct span span)
{
    static const struct segment running = {.kinds = KIND_BIT(KIND_WORKING),
                                           .kind = KIND_WORKING,
                                           .activity = ACTIVITY_RUNNING,
                                           .estimated = true};
    own.end = PATH_END_UNKNOWN; // a timeout only has the waiter ask again
    for (size_t i = ranges_seek(tenures, span.start_ns); i < tenures->len; i++) {
        const struct tenure *tenure = &g_array_index(tenures, struct tenure, i);
        struct span part = span_clip((struct span){tenure->start_ns, tenure->end_ns}, span);
        walk->path->effort++;
        if (span_length(part) == 0)
            break;
        if (tenure->thread_id == own.thread_id)
            continue;
        push(walk, own, (struct span){span.start_ns, part.start_ns});
        struct path_step waiter = own, step = path_step_of(walk->all->recording, tenure->thread_id,
                                                           tenure->segment ?: &running);
        const GPtrArray *links = walk->path->links;
        struct path_link *last = links->len ? links->pdata[links->len - 1] : NULL;
        waiter.waker_id = tenure->thread_id;
        if (last && last->thread_id == own.thread_id && last->waker_id == waiter.waker_id &&
            last->from == own.link && last->wait == own.wait && last->end_ns == part.start_ns)
            last->end_ns = part.end_ns;
        else
            add_link(walk, &waiter, 0, part)->unbroken_ns = tenure->unbroken_ns;
        step.link = links->pdata[links->len - 1];
        push(walk, step, part);
        span.start_ns = part.end_ns;
    }
    push(walk, own, span);
}

static void follow_sleep(struct walk *walk, const struct segment *segment, struct path_step own,
                         struct span span)
{
    const struct recording *recording = walk->all->recording;
    if (owners_of(walk->all, segment->lock)) {
        own.on = lock_name_of(walk->all, own.process_id, segment->lock) ?: own.on;
        follow_owners(walk, owners_of(walk->all, segment->lock), own, span);
        return;
    }
    own.waker_id = releases_owner(walk->all, segment);
    if (own.waker_id) {
        follow_waker(walk, own, NULL, span);
        return;
    }
    // Whoever passes on the news that a disk has answered had been waiting for it too.
    if (!own.wait || recording->resources[own.wait->resource_id].kind == RESOURCE_DISK) {
        push(walk, own, span);
        return;
    }
    for (struct span part = span; part.start_ns < span.end_ns; part.start_ns = part.end_ns) {
        const struct long_wait *release = releases_next(walk->all, own.wait, part.start_ns);
        walk->path->effort++;
        part.end_ns =
            release->thread_id == own.thread_id ? span.end_ns : MIN(span.end_ns, release->end_ns);
        struct path_step step = path_step_until(recording, own, segment, release);
        if (step.waker_id)
            follow_waker(walk, step, release, part);
        else
            push(walk, step, part);
    }
}

static void push_idle(struct walk *walk, const struct visit *visit, struct span span)
{
    struct path_step step = visit->otherwise;
    step.end = PATH_END_IDLE_WAKER;
    push(walk, step, span);
}

// A sleep ends a little after the call that ends it, and by then the waker may be in a wait of its
// own. That came too late to hold anything up.
static bool came_after(const struct visit *visit, const struct path_step *step)
{
    return step->wait && step->wait->end_ns > visit->released_ns;
}

// `segment` is NULL where nothing is known of the thread.
static void follow_segment(struct walk *walk, const struct visit *visit,
                           const struct segment *segment, struct span span)
{
    struct path_step step = path_step_of(walk->all->recording, visit->thread_id, segment);
    step.link = visit->link;
    if (!segment || step.state == PATH_UNATTRIBUTED || came_after(visit, &step)) {
        push(walk, visit->otherwise, span);
    } else if (visit->link && thread_awaits_work(walk->all, visit->thread_id, segment)) {
        push_idle(walk, visit, span);
    } else if (step.state == PATH_ASLEEP) {
        follow_sleep(walk, segment, step, span);
    } else {
        push(walk, step, span);
    }
}

// Whether the thread would have been held up just as long without the pause.
static bool outlasts(const struct walk *walk, const struct segment *segment, struct span pause)
{
    const struct long_wait *wait = segment ? segment_wait(walk->all->recording, segment) : NULL;
    return segment &&
           (segment->kind == KIND_FROZEN ||
            (wait && segment->activity == ACTIVITY_ASLEEP && segment->kind != KIND_IDLE &&
             !wait->by_thread_id && wait->ended_by != ENDED_BY_UNKNOWN &&
             wait->ended_by != ENDED_BY_NOTHING && wait->end_ns > pause.end_ns));
}

// A pool's worker keeps nothing from one job to the next. So if it ran out of work, what it had
// done until then was in nobody's way. A thread that serves one client may keep a transaction open.
static int64_t last_idle_ns(struct walk *walk, const struct lane *lane, struct span span)
{
    int64_t idle_ns = span.start_ns;
    const struct segment *segment;
    if (habit_of(walk->all, lane->thread_id)->duty != DUTY_WORKER)
        return idle_ns;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++) {
        walk->path->effort++;
        if (segment->kind == KIND_IDLE && segment->activity == ACTIVITY_ASLEEP &&
            !segment->estimated && segment->end_ns < span.end_ns)
            idle_ns = segment->end_ns;
    }
    return idle_ns;
}

static void follow(struct walk *walk, const struct visit *visit, struct span span)
{
    struct analysis *process =
        analysis_find(walk->all, walk->all->recording->threads[visit->thread_id].process_id);
    const struct lane *lane =
        process ? timeline_lane(timeline_of(process), visit->thread_id) : NULL;
    struct span life = lane ? span_clip(span, lane->life) : (struct span){0};
    if (span_length(life) == 0) {
        push(walk, visit->otherwise, span);
        return;
    }
    push(walk, visit->otherwise, (struct span){span.start_ns, life.start_ns});
    if (visit->link) {
        struct span idle = {life.start_ns, last_idle_ns(walk, lane, life)};
        push_idle(walk, visit, idle);
        life.start_ns = idle.end_ns;
    }
    g_hash_table_add(walk->chain, GUINT_TO_POINTER(visit->thread_id));
    size_t next = lane_seek(lane, life.start_ns);
    size_t next_pause = ranges_seek(lane->stopped, life.start_ns);
    for (struct span part = life; part.start_ns < life.end_ns; part.start_ns = part.end_ns) {
        const struct segment *segment = lane_segment(lane, next, life.end_ns);
        struct span known = segment ? segment_span(segment) : (struct span){INT64_MAX, INT64_MAX};
        struct span pause = next_pause < lane->stopped->len
                                ? g_array_index(lane->stopped, struct span, next_pause)
                                : (struct span){INT64_MAX, INT64_MAX};
        bool is_paused = pause.start_ns <= part.start_ns;
        segment = known.start_ns <= part.start_ns ? segment : NULL;
        part.end_ns = MIN(life.end_ns, MIN(segment ? known.end_ns : known.start_ns,
                                           is_paused ? pause.end_ns : pause.start_ns));
        walk->path->effort++;
        next += known.end_ns == part.end_ns;
        next_pause += pause.end_ns == part.end_ns;
        if (!is_paused || outlasts(walk, segment, pause)) {
            follow_segment(walk, visit, segment, part);
            continue;
        }
        for (struct span left = part; span_length(left) > 0;) {
            struct path_step step = path_step_in_pause(process, visit->thread_id, left);
            step.link = visit->link;
            push(walk, step, (struct span){left.start_ns, step.end_ns});
            left.start_ns = step.end_ns;
        }
    }
    g_hash_table_remove(walk->chain, GUINT_TO_POINTER(visit->thread_id));
    push(walk, visit->otherwise, (struct span){life.end_ns, span.end_ns});
}

static struct path *path_new(void)
{
    struct path *path = g_new(struct path, 1);
    *path = (struct path){g_array_new(false, false, sizeof(struct path_step)), 0,
                          g_ptr_array_new_with_free_func(g_free)};
    return path;
}

struct path *path_of_pause(struct analysis *process, struct span span)
{
    struct path *path = path_new();
    while (span_length(span) > 0) {
        struct path_step step = path_step_in_pause(process, 0, span);
        step.process_id = process->process_id;
        step.start_ns = span.start_ns;
        path_step_find_stack(process, &step);
        g_array_append_val(path->steps, step);
        span.start_ns = step.end_ns;
    }
    return path;
}

struct path *path_of(struct analysis *analysis, uint32_t thread_id, struct span span)
{
    struct path *path = path_new();
    g_autoptr(GHashTable) chain = g_hash_table_new(NULL, NULL);
    g_autoptr(Tally) awaited = tally_new();
    const struct visit first = {thread_id, NULL, INT64_MAX,
                                path_step_of(analysis->recording, thread_id, NULL)};
    follow(&(struct walk){analysis->all, path, chain, awaited}, &first, span);
    for (guint i = 0; i < path->steps->len; i++)
        path_step_find_stack(analysis, &g_array_index(path->steps, struct path_step, i));
    return path;
}

void path_free(struct path *path)
{
    if (!path)
        return;
    g_array_unref(path->steps);
    g_ptr_array_unref(path->links);
    g_free(path);
}

const struct path_link *path_first_link(const struct path_step *step)
{
    const struct path_link *link = step->link;
    while (link && link->from)
        link = link->from;
    return link;
}
