// Lays out what a thread's totals say of the time between its long waits: see schedule.h.
//
// That time is cut into cells at the thread's samples. Each cell gets a sleep, the wait for a CPU
// on waking, a preemption and a run, so that they add up to the totals and a clock sample ends a
// run.
#include "analyzers/timeline/schedule.h"

#include "analyzers/ranges.h"

// Totals that leave less than this off the CPU show one run.
#define UNBROKEN_SLACK_NS (50 * NS_PER_US)
// Cells whose samples show nothing new are joined, up to this length.
#define JOINED_CELL_NS (50 * NS_PER_MS)
// A sample of a short sleep stands for those up to the next sample, but for no more than this many
// times its weight.
enum { SLEEP_SAMPLE_REACH = 4 };

struct cell {
    struct span span;
    int64_t run_ns, woken_ns, preempted_ns; // the last two are waits for a CPU
    int64_t slept_ns;                       // the part of the rest that samples show to be sleep
    const struct sample *sample;            // that ends it; may be NULL
};

struct fill {
    const struct layer_sources *sources;
    const struct recording *recording;
    const struct thread_rows *rows;
    const GArray *known;
    GArray *segments, *cells;
    size_t next_known, next_covered, next_clock, next_other, next_wait;

    uint32_t row;                // as in struct segment, of the present totals
    const struct sample *clock;  // the latest; may be NULL
    const struct sample *asleep; // likewise
    int64_t asleep_left_ns;      // how much more sleep that stands for
};

// Appends the parts of a segment that lie where long waits were recorded.
static void emit(struct fill *fill, struct segment segment)
{
    const GArray *covered = fill->sources->long_waits;
    const struct span *all = (const struct span *)covered->data, whole = segment_span(&segment);
    while (fill->next_covered < covered->len && all[fill->next_covered].end_ns <= whole.start_ns)
        fill->next_covered++;
    for (size_t i = fill->next_covered; i < covered->len && all[i].start_ns < whole.end_ns; i++) {
        segment.start_ns = MAX(whole.start_ns, all[i].start_ns);
        segment.end_ns = MIN(whole.end_ns, all[i].end_ns);
        segments_push(fill->segments, segment);
    }
}

static void emit_known(struct fill *fill, int64_t before_ns)
{
    const struct segment *all = (const struct segment *)fill->known->data;
    while (fill->next_known < fill->known->len && all[fill->next_known].start_ns < before_ns)
        emit(fill, all[fill->next_known++]);
}

static bool is_clock(const struct fill *fill, const struct sample *sample)
{
    return sample && fill->sources->index->clock_events[sample->event_id];
}

static bool is_short_sleep(const struct fill *fill, const struct sample *sample)
{
    return fill->recording->events[sample->event_id].kind == EVENT_ASLEEP && sample->weight > 0;
}

// Takes the thread's next sample of the clock or of a short sleep, if it is no later than `end_ns`.
static const struct sample *take_sample(struct fill *fill, int64_t end_ns)
{
    const struct sample *all = fill->recording->samples;
    struct rows clocks = fill->rows->clock_samples, others = fill->rows->other_samples;
    while (fill->next_other < others.count &&
           !is_short_sleep(fill, row_index_sample(fill->recording, others, fill->next_other)))
        fill->next_other++;
    uint32_t clock = fill->next_clock < clocks.count ? clocks.at[fill->next_clock] : UINT32_MAX;
    uint32_t other = fill->next_other < others.count ? others.at[fill->next_other] : UINT32_MAX;
    uint32_t row = MIN(clock, other);
    if (row == UINT32_MAX || all[row].time_ns > end_ns)
        return NULL;
    return row == clock ? row_index_sample(fill->recording, clocks, fill->next_clock++)
                        : row_index_sample(fill->recording, others, fill->next_other++);
}

static void add_cells(struct fill *fill, struct span gap)
{
    if (span_length(gap) == 0)
        return;
    for (const struct sample *sample; (sample = take_sample(fill, gap.end_ns));) {
        if (sample->time_ns < gap.start_ns)
            continue;
        struct cell cell = {{gap.start_ns, sample->time_ns}, .sample = sample};
        g_array_append_val(fill->cells, cell);
        gap.start_ns = sample->time_ns;
    }
    if (span_length(gap) > 0)
        g_array_append_vals(fill->cells, &(struct cell){gap}, 1);
}

// Makes the cells of an interval. Returns the time for which the thread is known to have run in it.
static int64_t cut_cells(struct fill *fill, struct span interval)
{
    const struct segment *all = (const struct segment *)fill->known->data;
    int64_t ran_ns = 0, done_ns = interval.start_ns;
    g_array_set_size(fill->cells, 0);
    for (size_t i = ranges_seek(fill->known, interval.start_ns);
         i < fill->known->len && all[i].start_ns < interval.end_ns; i++) {
        add_cells(fill, (struct span){done_ns, all[i].start_ns});
        if (all[i].activity == ACTIVITY_RUNNING)
            ran_ns += span_length(span_clip(segment_span(&all[i]), interval));
        done_ns = all[i].end_ns;
    }
    add_cells(fill, (struct span){done_ns, interval.end_ns});
    return ran_ns;
}

struct queued {
    int64_t all_ns, preempted_ns;
};

// The waits for a CPU that have rows, and that the totals for `interval` count too. Those that
// follow no sleep's row are taken to be preemptions.
static struct queued long_queued(struct fill *fill, struct span interval)
{
    const struct long_wait *all = fill->recording->long_waits;
    struct rows waits = fill->rows->long_waits;
    struct queued total = {0};
    for (; fill->next_wait < waits.count; fill->next_wait++) {
        const struct long_wait *wait = &all[waits.at[fill->next_wait]];
        if (wait->end_ns > interval.end_ns)
            break;
        if (wait->state != OFF_CPU_RUNNABLE || wait->end_ns < interval.start_ns)
            continue;
        int64_t length_ns = span_length((struct span){wait->start_ns, wait->end_ns});
        bool was_woken =
            fill->next_wait > 0 && all[waits.at[fill->next_wait - 1]].end_ns == wait->start_ns;
        total.all_ns += length_ns;
        total.preempted_ns += was_woken ? 0 : length_ns;
    }
    return total;
}

static int64_t sleep_in(const struct cell *cell)
{
    return span_length(cell->span) - cell->run_ns - cell->woken_ns - cell->preempted_ns;
}

static int64_t room_in(const struct cell *cell)
{
    return sleep_in(cell) - cell->slept_ns;
}

static int64_t total_room_ns(const GArray *cells)
{
    int64_t room_ns = 0;
    for (guint i = 0; i < cells->len; i++)
        room_ns += room_in(&g_array_index(cells, struct cell, i));
    return room_ns;
}

static double weight_of(const struct fill *fill, const struct cell *cell, bool of_clock)
{
    return cell->sample && is_clock(fill, cell->sample) == of_clock
               ? (double)MAX(cell->sample->weight, 0)
               : 0;
}

// How much of its weight each sample of one sort can be given, out of `time_ns`.
static double share_for_samples(const struct fill *fill, bool of_clock, int64_t time_ns)
{
    double sampled_ns = 0;
    for (guint i = 0; i < fill->cells->len; i++)
        sampled_ns += weight_of(fill, &g_array_index(fill->cells, struct cell, i), of_clock);
    return CLAMP((double)time_ns / MAX(sampled_ns, 1), 0, 1);
}

// Puts running time before each clock sample, and sleep after each of the others. Returns the
// running time that is left.
static int64_t place_at_samples(struct fill *fill, int64_t cpu_ns, int64_t asleep_ns)
{
    double run_share = share_for_samples(fill, true, cpu_ns);
    double sleep_share = share_for_samples(fill, false, asleep_ns), owed_ns = 0;
    for (guint i = 0; i < fill->cells->len; i++) {
        struct cell *cell = &g_array_index(fill->cells, struct cell, i);
        cell->run_ns = (int64_t)MIN(run_share * weight_of(fill, cell, true), (double)room_in(cell));
        cell->slept_ns = (int64_t)MIN(owed_ns, (double)room_in(cell));
        cpu_ns -= cell->run_ns;
        double sampled_ns = weight_of(fill, cell, false);
        owed_ns = sampled_ns > 0 ? sleep_share * sampled_ns : owed_ns - (double)cell->slept_ns;
    }
    return cpu_ns;
}

enum part { PART_RUN, PART_WOKEN, PART_PREEMPTED };

// Shares time among the cells by the room that each has left.
static void spread(GArray *cells, int64_t time_ns, enum part part)
{
    double share = CLAMP((double)time_ns / (double)MAX(total_room_ns(cells), 1), 0, 1);
    for (guint i = 0; i < cells->len; i++) {
        struct cell *cell = &g_array_index(cells, struct cell, i);
        int64_t part_ns = MIN((int64_t)(share * (double)room_in(cell)), room_in(cell));
        *(part == PART_RUN     ? &cell->run_ns
          : part == PART_WOKEN ? &cell->woken_ns
                               : &cell->preempted_ns) += part_ns;
    }
}

static struct segment piece(const struct fill *fill, int64_t start_ns, int64_t end_ns)
{
    return (struct segment){start_ns, end_ns, .row = fill->row, .estimated = fill->row > 0};
}

// Returns its stack.
static uint32_t emit_sleep(struct fill *fill, struct span span)
{
    int64_t shown_ns = MIN(span_length(span), fill->asleep_left_ns);
    struct segment shown = piece(fill, span.start_ns, span.start_ns + shown_ns);
    struct segment rest = piece(fill, shown.end_ns, span.end_ns);
    fill->asleep_left_ns -= shown_ns;
    if (fill->asleep && shown_ns > 0) {
        shown.stack_id = fill->asleep->stack_id;
        schedule_sleep(fill->sources, fill->asleep - fill->recording->samples, &shown);
        emit(fill, shown);
    }
    schedule_sleep(fill->sources, -1, &rest);
    emit(fill, rest);
    return shown.stack_id;
}

// These two return where their segment ends.
static int64_t emit_queued(struct fill *fill, int64_t start_ns, int64_t length_ns,
                           uint32_t stack_id)
{
    struct segment queued = piece(fill, start_ns, start_ns + length_ns);
    queued.stack_id = stack_id;
    schedule_queue(fill->sources, &queued);
    emit(fill, queued);
    return queued.end_ns;
}

static int64_t emit_run(struct fill *fill, int64_t start_ns, int64_t length_ns)
{
    struct segment run = piece(fill, start_ns, start_ns + length_ns);
    run.kinds = KIND_BIT(KIND_WORKING);
    run.activity = ACTIVITY_RUNNING;
    emit(fill, run);
    return run.end_ns;
}

static void emit_cell(struct fill *fill, struct cell cell)
{
    emit_known(fill, cell.span.start_ns);
    const struct sample *clock = is_clock(fill, cell.sample) ? cell.sample : fill->clock;
    int64_t at_ns = cell.span.start_ns + sleep_in(&cell);
    uint32_t stack_id = emit_sleep(fill, (struct span){cell.span.start_ns, at_ns});
    at_ns = emit_queued(fill, at_ns, cell.woken_ns, stack_id);
    uint32_t run_stack_id = clock ? clock->stack_id : 0;
    // A part of the run goes first where the preemption would pass for the wait on waking.
    if (cell.preempted_ns > 0 && (cell.woken_ns == 0 || run_stack_id == stack_id))
        at_ns = emit_run(fill, at_ns, cell.run_ns / 2);
    at_ns = emit_queued(fill, at_ns, cell.preempted_ns, run_stack_id);
    emit_run(fill, at_ns, cell.span.end_ns - at_ns);
}

// Whether a cell's sample would only repeat what is known.
static bool adds_nothing(const struct fill *fill, const struct sample *sample)
{
    const struct layer_sources *sources = fill->sources;
    if (!sample)
        return true;
    if (ranges_contain(sources->stopped, sample->time_ns))
        return false;
    uint32_t row = sample - fill->recording->samples;
    if (is_clock(fill, sample))
        return !sample->address && kinds_of_sample(sources, row) == KIND_BIT(KIND_WORKING);
    return fill->asleep && fill->asleep->stack_id == sample->stack_id &&
           layer_wait(sources, row) == KIND_WORKING;
}

// Takes in a cell's sample. That of a sleep tells of the next sleeps, and of `left_ns` more.
static void note_sample(struct fill *fill, const struct sample *sample, int64_t left_ns)
{
    if (is_clock(fill, sample)) {
        fill->clock = sample;
    } else if (sample) {
        fill->asleep = sample;
        fill->asleep_left_ns = left_ns + SLEEP_SAMPLE_REACH * MIN(sample->weight, NS_PER_S);
    }
}

static void emit_cells(struct fill *fill)
{
    const struct cell *cells = (const struct cell *)fill->cells->data;
    for (guint i = 0; i < fill->cells->len;) {
        struct cell cell = cells[i++];
        bool joins = adds_nothing(fill, cell.sample);
        for (; joins && i < fill->cells->len && cells[i].span.start_ns == cell.span.end_ns &&
               cells[i].span.end_ns - cell.span.start_ns <= JOINED_CELL_NS &&
               adds_nothing(fill, cells[i].sample);
             i++) {
            note_sample(fill, cell.sample, fill->asleep_left_ns);
            cell = (struct cell){{cell.span.start_ns, cells[i].span.end_ns},
                                 cell.run_ns + cells[i].run_ns,
                                 cell.woken_ns + cells[i].woken_ns,
                                 cell.preempted_ns + cells[i].preempted_ns,
                                 .sample = cells[i].sample};
        }
        emit_cell(fill, cell);
        note_sample(fill, cell.sample, 0);
    }
}

static void fill_interval(struct fill *fill, uint32_t row, struct span interval)
{
    const struct thread_time *totals = &fill->recording->thread_times[row];
    int64_t cpu_ns = MAX(totals->cpu_ns, 0) - cut_cells(fill, interval);
    const struct queued in_rows = long_queued(fill, interval);
    int64_t queued_ns = MAX(totals->runqueue_ns, 0) - in_rows.all_ns;
    int64_t room_ns = total_room_ns(fill->cells);
    // Where every wait has a row, the totals need only show that none is missing at the edges.
    bool is_whole = ranges_overlap(fill->sources->every_wait, interval) == span_length(interval);
    if (room_ns - cpu_ns <= MIN(is_whole ? INT64_MAX : UNBROKEN_SLACK_NS, room_ns / 10)) {
        fill->row = 0;
        spread(fill->cells, room_ns, PART_RUN);
    } else {
        fill->row = row + 1;
        cpu_ns = CLAMP(cpu_ns, 0, room_ns);
        queued_ns = CLAMP(queued_ns, 0, room_ns - cpu_ns);
        spread(fill->cells, place_at_samples(fill, cpu_ns, room_ns - cpu_ns - queued_ns), PART_RUN);
        int64_t preempted_ns =
            CLAMP(MAX(totals->preempted_ns, 0) - in_rows.preempted_ns, 0, queued_ns);
        spread(fill->cells, preempted_ns, PART_PREEMPTED);
        spread(fill->cells, queued_ns - preempted_ns, PART_WOKEN);
    }
    emit_cells(fill);
}

GArray *totals_fill(const struct layer_sources *sources, uint32_t thread_id, struct span life,
                    const GArray *known)
{
    const struct recording *recording = sources->index->recording;
    g_autoptr(GArray) cells = g_array_new(false, false, sizeof(struct cell));
    struct fill fill = {sources, recording,      &sources->index->threads[thread_id],
                        known,   segments_new(), cells};
    fill.next_covered = ranges_seek(sources->long_waits, life.start_ns);
    struct rows times = fill.rows->thread_times;
    for (size_t i = 0; i < times.count; i++) {
        const struct thread_time *totals = &recording->thread_times[times.at[i]];
        struct span interval = span_clip((struct span){totals->start_ns, totals->end_ns}, life);
        if (totals->start_ns == NONE || span_length(interval) == 0)
            continue;
        // An interval in which nothing moved has no row, and neither has a short sleep.
        if (i > 0 && interval.start_ns < life.start_ns + sources->threshold_ns)
            interval.start_ns = life.start_ns;
        fill_interval(&fill, times.at[i], interval);
        life.start_ns = interval.end_ns;
    }
    emit_known(&fill, INT64_MAX);
    return fill.segments;
}
