// A lane's first layer from switch rows: see schedule.h.
#include "analyzers/timeline/schedule.h"

#include "analyzers/ranges.h"

// A `switch` sample is stamped this close before its switch row, or belongs to another.
#define SWITCH_SAMPLE_LEAD_NS NS_PER_MS
// Polls miss sleeps shorter than this. One that they catch stands for those that follow so soon.
#define SHORT_SLEEP_NS (20 * NS_PER_MS)
#define POLLED_SLEEP_REACH_NS (200 * NS_PER_MS)

struct walk {
    const struct layer_sources *sources;
    const struct recording *recording;
    const struct thread_rows *rows;
    GArray *segments;
    size_t next_transition, next_other, next_clock;

    enum thread_state state;
    int64_t since_ns, before_ns; // when this state and the one before it began
    uint32_t sleep_stack_id;     // of the latest sleep
    const struct sample *polled; // in the latest short sleep that a poll caught; may be NULL
};

// The row of the sample that shows where the present wait began, or -1.
static int64_t find_wait_sample(struct walk *walk, int64_t end_ns)
{
    struct rows samples = walk->rows->other_samples;
    int64_t found = -1;
    for (; walk->next_other < samples.count; walk->next_other++) {
        uint32_t row = samples.at[walk->next_other];
        const struct sample *sample = &walk->recording->samples[row];
        enum event_kind kind = walk->recording->events[sample->event_id].kind;
        if (sample->time_ns >= end_ns)
            break;
        if (kind == EVENT_SWITCH && walk->state != STATE_UNKNOWN &&
            sample->time_ns <= walk->since_ns && sample->time_ns >= walk->before_ns &&
            sample->time_ns >= walk->since_ns - SWITCH_SAMPLE_LEAD_NS)
            found = row;
        if (kind == EVENT_ASLEEP && walk->state != STATE_PREEMPTED &&
            sample->time_ns >= walk->since_ns &&
            (found < 0 || layer_wait(walk->sources, row) == KIND_LOCK))
            found = row;
        // It belongs to the switch that ends this state.
        if (kind == EVENT_SWITCH && sample->time_ns > walk->since_ns)
            break;
    }
    return found;
}

// The thread's latest clock sample before `time_ns`, or NULL.
static const struct sample *latest_clock_sample(struct walk *walk, int64_t time_ns)
{
    struct rows samples = walk->rows->clock_samples;
    const struct sample *all = walk->recording->samples;
    while (walk->next_clock < samples.count && all[samples.at[walk->next_clock]].time_ns <= time_ns)
        walk->next_clock++;
    return walk->next_clock ? &all[samples.at[walk->next_clock - 1]] : NULL;
}

// A convoy is made of short sleeps, so those that the polls missed must not all pass for idleness.
static int64_t borrow_lock_wait(struct walk *walk, int64_t row, struct span sleep)
{
    const struct sample *all = walk->recording->samples;
    if (span_length(sleep) >= SHORT_SLEEP_NS)
        return row;
    if (row >= 0 && walk->recording->events[all[row].event_id].kind == EVENT_ASLEEP)
        walk->polled = &all[row];
    bool lends = row < 0 && walk->polled &&
                 layer_wait(walk->sources, walk->polled - all) == KIND_LOCK &&
                 sleep.start_ns - walk->polled->time_ns < POLLED_SLEEP_REACH_NS;
    return lends ? walk->polled - all : row;
}

// Adds the segment for the present state, which gives way to `next` at the end of `span`.
static void emit(struct walk *walk, struct span span, enum thread_state next)
{
    struct segment segment = {span.start_ns, span.end_ns};
    bool off_cpu = walk->state != STATE_RUNNING && walk->state != STATE_WOKEN;
    int64_t row = off_cpu ? find_wait_sample(walk, span.end_ns) : -1;
    const struct sample *latest = NULL;
    if (walk->state == STATE_PREEMPTED || walk->state == STATE_UNKNOWN)
        latest = latest_clock_sample(walk, span.end_ns);

    // Until a thread's first switch, its state can be told only from what else is seen of it.
    enum thread_state state = walk->state;
    if (state == STATE_UNKNOWN && (next == STATE_ASLEEP || next == STATE_PREEMPTED ||
                                   (latest && latest->time_ns > span.start_ns)))
        state = STATE_RUNNING;
    else if (state == STATE_UNKNOWN && (row >= 0 || next == STATE_WOKEN))
        state = STATE_ASLEEP;

    switch (state) {
    case STATE_RUNNING:
        segment.kinds = KIND_BIT(KIND_WORKING);
        segment.activity = ACTIVITY_RUNNING;
        walk->sleep_stack_id = 0;
        break;
    case STATE_ASLEEP:
        row = borrow_lock_wait(walk, row, span);
        segment.stack_id = row >= 0 ? walk->recording->samples[row].stack_id : 0;
        schedule_sleep(walk->sources, row, &segment);
        walk->sleep_stack_id = segment.stack_id;
        break;
    case STATE_WOKEN:
        segment.stack_id = walk->sleep_stack_id;
        schedule_queue(walk->sources, &segment);
        break;
    case STATE_PREEMPTED:
        latest = row >= 0 ? &walk->recording->samples[row] : latest;
        segment.stack_id = latest ? latest->stack_id : 0;
        schedule_queue(walk->sources, &segment);
        break;
    default:
        return;
    }
    segments_push(walk->segments, segment);
}

// Follows the thread's switches through one covered stretch.
static void follow(struct walk *walk, struct span covered, struct span life)
{
    struct span left = span_clip(covered, life);
    // A state from before a gap in coverage says nothing; one from before the chosen range does.
    int64_t trusted_ns = covered.start_ns == walk->recording->range.start_ns
                             ? walk->sources->switches_since_ns
                             : covered.start_ns;
    walk->state = STATE_UNKNOWN;
    walk->since_ns = walk->before_ns = trusted_ns;

    struct rows transitions = walk->rows->transitions;
    for (; walk->next_transition < transitions.count; walk->next_transition++) {
        struct transition next =
            walk->recording->transitions[transitions.at[walk->next_transition]];
        if (next.time_ns >= left.end_ns)
            break;
        bool needless_wake = next.state == STATE_WOKEN &&
                             (walk->state == STATE_RUNNING || walk->state == STATE_PREEMPTED);
        if (next.time_ns < trusted_ns || next.state == walk->state || needless_wake)
            continue;
        if (next.time_ns > left.start_ns) {
            emit(walk, (struct span){left.start_ns, next.time_ns}, next.state);
            left.start_ns = next.time_ns;
        }
        walk->state = next.state;
        walk->before_ns = walk->since_ns;
        walk->since_ns = next.time_ns;
    }
    if (left.start_ns < left.end_ns)
        emit(walk, left, STATE_UNKNOWN);
}

static bool is_followed_by_a_run(const GArray *segments, size_t i)
{
    const struct segment *all = (const struct segment *)segments->data;
    return i + 1 < segments->len && all[i + 1].activity == ACTIVITY_RUNNING &&
           all[i + 1].start_ns == all[i].end_ns;
}

// Puts the run-queue time of one poll that preemption does not explain at the ends of its sleeps.
// Returns what is left, which is negative if the switches show more than the poll does.
static int64_t place_wake_delays(const GArray *segments, struct span poll, int64_t delay_ns,
                                 GArray *marks)
{
    const struct segment *all = (const struct segment *)segments->data;
    size_t first = ranges_seek(segments, poll.start_ns), end = ranges_seek(segments, poll.end_ns);
    for (size_t i = first; i < end; i++)
        if (all[i].activity == ACTIVITY_RUNNABLE)
            delay_ns -= span_length(segment_span(&all[i]));

    int64_t room_ns = 0, left_ns = delay_ns;
    for (size_t i = first; i < end && delay_ns > 0; i++)
        if (all[i].activity == ACTIVITY_ASLEEP && is_followed_by_a_run(segments, i))
            room_ns += MIN(span_length(segment_span(&all[i])), delay_ns);
    for (size_t i = first; i < end && room_ns > 0; i++) {
        if (all[i].activity != ACTIVITY_ASLEEP || !is_followed_by_a_run(segments, i))
            continue;
        int64_t fits_ns = MIN(span_length(segment_span(&all[i])), delay_ns);
        int64_t part_ns = (int64_t)((double)fits_ns * MIN(1.0, (double)delay_ns / room_ns));
        segments_push(marks, (struct segment){all[i].end_ns - part_ns, all[i].end_ns,
                                              .kinds = KIND_BIT(KIND_RUNQUEUE),
                                              .activity = ACTIVITY_RUNNABLE});
        left_ns -= part_ns;
    }
    return left_ns;
}

// With no wake-up, a woken thread looks asleep until it runs; its schedstat knows better. The
// kernel leaves one out now and then even while they are recorded.
static void layer_wake_delays(struct walk *walk)
{
    g_autoptr(GArray) marks = segments_new();
    struct rows times = walk->rows->thread_times;
    int64_t carried_ns = 0, polled_ns = INT64_MIN;
    for (size_t i = 0; i < times.count; i++) {
        const struct thread_time *time = &walk->recording->thread_times[times.at[i]];
        struct span poll = {MAX(time->start_ns, polled_ns), time->end_ns};
        int64_t seen_ns = ranges_overlap(walk->sources->switches, poll);
        if (seen_ns == 0)
            continue;
        // A wait that ends as the poll is made may be booked on either side of it, so what one
        // poll leaves over is offered to the next, and to no later one.
        carried_ns = time->start_ns == polled_ns ? carried_ns : 0;
        int64_t delay_ns = (int64_t)((double)time->runqueue_ns * seen_ns / span_length(poll));
        int64_t left_ns = place_wake_delays(walk->segments, poll, delay_ns + carried_ns, marks);
        bool same_sign = (left_ns < 0) == (carried_ns < 0);
        carried_ns = !same_sign    ? left_ns
                     : left_ns < 0 ? MIN(0, left_ns - carried_ns)
                                   : MAX(0, left_ns - carried_ns);
        polled_ns = poll.end_ns;
    }
    segments_overlay(&walk->segments, marks);
}

GArray *switches_segments(const struct layer_sources *sources, uint32_t thread_id, struct span life)
{
    const struct recording *recording = sources->index->recording;
    struct walk walk = {sources, recording, &sources->index->threads[thread_id], segments_new()};
    for (size_t i = ranges_seek(sources->switches, life.start_ns); i < sources->switches->len;
         i++) {
        struct span covered = g_array_index(sources->switches, struct span, i);
        if (covered.start_ns >= life.end_ns)
            break;
        follow(&walk, covered, life);
    }
    layer_wake_delays(&walk);
    return walk.segments;
}
