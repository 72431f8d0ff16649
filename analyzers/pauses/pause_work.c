#include "analyzers/pauses/pause_work.h"

#include "analyzers/pauses/arrival.h"
#include "analyzers/timeline/observed.h"

enum { SLICES_PER_PERIOD = 4, MOST_SLICES = 10000 };

struct pause_work {
    const struct recording *recording;
    const struct row_index *index;
    const struct timeline *timeline;
    struct rows samples; // the process's
    GArray *rows;        // uint32_t: the clock samples of the latest part
    struct bystanders *bystanders;
};

struct pause_work *pause_work_new(struct analysis *analysis, struct bystanders *bystanders)
{
    struct pause_work *work = g_new(struct pause_work, 1);
    *work = (struct pause_work){
        .recording = analysis->recording,
        .index = analysis->index,
        .timeline = timeline_observed(analysis),
        .samples = analysis->index->processes[analysis->process_id].samples,
        .rows = g_array_new(false, false, sizeof(uint32_t)),
        .bystanders = bystanders,
    };
    return work;
}

void pause_work_free(struct pause_work *work)
{
    if (!work)
        return;
    g_array_unref(work->rows);
    g_free(work);
}

// The clock samples of the stopped threads in `part`, in time order. Valid until the next call.
static struct rows samples_in(struct pause_work *work, const struct stop *stop, struct span part)
{
    const struct recording *recording = work->recording;
    if (stop->scope == SCOPE_THREAD)
        return row_index_within(recording, work->index->threads[stop->thread_id].clock_samples,
                                part);
    struct rows all = row_index_within(recording, work->samples, part);
    g_array_set_size(work->rows, 0);
    for (size_t i = 0; i < all.count; i++)
        if (work->index->clock_events[recording->samples[all.at[i]].event_id])
            g_array_append_val(work->rows, all.at[i]);
    return (struct rows){(const uint32_t *)work->rows->data, work->rows->len};
}

// Interrupts and the insides of system calls count as the code that they befell. A page fault keeps
// its outermost frame, since nothing in the program's code shows it.
static uint32_t charge_for(const struct recording *recording, uint32_t stack_id)
{
    uint32_t charged_id = stack_in_user_space(recording, stack_id);
    for (uint32_t id = stack_id; recording->stacks[id].roles & ROLE_BIT(ROLE_FAULT);
         id = recording->stacks[id].parent_id)
        charged_id = id;
    return charged_id ? charged_id : CHARGE_UNATTRIBUTED;
}

// The collector's own steps in stopping the others are work, though they count as waiting.
static bool only_spins(const struct recording *recording, const struct stop *stop,
                       const struct sample *sample)
{
    return sample->thread_id == stop->thread_id ? sample_loops(recording, sample)
                                                : sample_spins(recording, sample);
}

int64_t pause_work_spin_ns(struct pause_work *work, const struct stop *stop, struct span part)
{
    struct rows samples = samples_in(work, stop, part);
    int64_t spin_ns = 0;
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &work->recording->samples[samples.at[i]];
        if (sample_spins(work->recording, sample))
            spin_ns += sample->weight;
    }
    return spin_ns;
}

struct pool *pool_new(void)
{
    struct pool *pool = g_new(struct pool, 1);
    *pool = (struct pool){tally_new(), tally_new(), tally_new()};
    return pool;
}

void pool_free(struct pool *pool)
{
    tally_free(pool->working);
    tally_free(pool->spinning);
    tally_free(pool->sleeping);
    g_free(pool);
}

// The kernel steps through a probed instruction on a page of its own. That is our cost, and is
// noticeable in very short pauses.
static bool is_in_probe(const struct recording *recording, uint32_t stack_id)
{
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id) {
        const struct frame *frame = &recording->frames[recording->stacks[id].frame_id];
        if (recording->modules[frame->module_id].kind == MODULE_FILE)
            return false;
        if (g_str_equal(recording->symbols[stack_leaf(recording, id)].name, "[uprobes]"))
            return true;
    }
    return false;
}

// Those that have no rows, and are known only from samples.
static void pool_short_sleeps(const struct recording *recording, struct rows samples,
                              struct pool *pool)
{
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (recording->events[sample->event_id].kind == EVENT_ASLEEP)
            tally_add(pool->sleeping, charge_for(recording, sample->stack_id), sample->weight);
    }
}

void pause_work_pool(struct pause_work *work, const struct stop *stop, struct span part,
                     struct pool *pool)
{
    struct rows samples = samples_in(work, stop, part);
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &work->recording->samples[samples.at[i]];
        if (bystanders_include(work->bystanders, stop, sample) ||
            is_in_probe(work->recording, sample->stack_id))
            continue;
        bool spins = only_spins(work->recording, stop, sample);
        tally_add(spins ? pool->spinning : pool->working,
                  charge_for(work->recording, sample->stack_id), sample->weight);
        pool->samples += !spins;
        pool->helping_ns += !spins && sample->thread_id != stop->thread_id ? sample->weight : 0;
    }

    const struct lane *lane = timeline_lane(work->timeline, stop->thread_id);
    const struct thread_rows *rows = &work->index->threads[stop->thread_id];
    if (!lane || rows->transitions.count + rows->long_waits.count == 0)
        return;
    if (lane->has_estimates)
        pool_short_sleeps(work->recording,
                          row_index_within(work->recording, rows->other_samples, part), pool);
    for (size_t i = lane_seek(lane, part.start_ns); i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->start_ns >= part.end_ns)
            break;
        if (segment->activity == ACTIVITY_ASLEEP)
            tally_add(pool->sleeping, charge_for(work->recording, segment->stack_id),
                      span_length(span_clip(segment_span(segment), part)));
    }
}

struct tally *pool_weights(const struct pool *pool)
{
    struct tally *weights = tally_new();
    tally_spread(weights, pool->working, tally_total(pool->working));
    // A thread that sleeps while others work is waiting for them.
    tally_spread(weights, pool->sleeping, tally_total(pool->sleeping) - pool->helping_ns);
    if (tally_total(weights) == 0)
        tally_spread(weights, pool->spinning, tally_total(pool->spinning));
    return weights;
}

// A moment goes to the threads of the first rank that has any.
enum rank { RANK_AT_WORK, RANK_INITIATOR_ASLEEP, RANK_WORKER_ASLEEP, RANK_SPINNING, RANK_NONE };

struct worker {
    const struct lane *lane;
    struct rows samples; // in the part; only the initiator may have none
    size_t nearest, segment;
    uint32_t last_stack_id; // of its latest work so far
    enum rank rank;
    uint32_t stack_id;
};

static void add_worker(struct pause_work *work, uint32_t thread_id, struct span part,
                       GArray *workers)
{
    const struct lane *lane = timeline_lane(work->timeline, thread_id);
    if (!lane)
        return;
    for (guint i = 0; i < workers->len; i++)
        if (g_array_index(workers, struct worker, i).lane == lane)
            return;
    struct rows all = work->index->threads[thread_id].clock_samples;
    struct worker worker = {lane, row_index_within(work->recording, all, part),
                            .segment = lane_seek(lane, part.start_ns)};
    g_array_append_val(workers, worker);
}

// These two move on with `time_ns`, which never falls.
static const struct sample *nearest_sample(const struct recording *recording, struct worker *worker,
                                           int64_t time_ns)
{
    if (worker->samples.count == 0)
        return NULL;
    const uint32_t *at = worker->samples.at;
    while (worker->nearest + 1 < worker->samples.count &&
           recording->samples[at[worker->nearest + 1]].time_ns - time_ns <=
               time_ns - recording->samples[at[worker->nearest]].time_ns)
        worker->nearest++;
    return &recording->samples[at[worker->nearest]];
}

static const struct segment *segment_now(struct worker *worker, int64_t time_ns)
{
    const GArray *segments = worker->lane->segments;
    for (; worker->segment < segments->len; worker->segment++) {
        const struct segment *segment = &g_array_index(segments, struct segment, worker->segment);
        if (segment->end_ns > time_ns)
            return segment->start_ns <= time_ns ? segment : NULL;
    }
    return NULL;
}

static void rank_worker(struct pause_work *work, const struct stop *stop, struct worker *worker,
                        int64_t time_ns)
{
    const struct segment *segment = segment_now(worker, time_ns);
    const struct sample *sample = nearest_sample(work->recording, worker, time_ns);
    enum activity activity = segment ? segment->activity : ACTIVITY_UNKNOWN;
    bool initiator = worker->lane->thread_id == stop->thread_id;
    worker->rank = RANK_NONE;
    if (activity == ACTIVITY_ASLEEP || (activity == ACTIVITY_RUNNABLE && !sample)) {
        if (initiator || worker->last_stack_id)
            worker->rank = initiator ? RANK_INITIATOR_ASLEEP : RANK_WORKER_ASLEEP;
        worker->stack_id = segment->stack_id ? segment->stack_id : worker->last_stack_id;
        return;
    }
    if (!sample || bystanders_include(work->bystanders, stop, sample) ||
        (activity == ACTIVITY_UNKNOWN && llabs(sample->time_ns - time_ns) > sample->weight))
        return;
    worker->stack_id = sample->stack_id;
    if (only_spins(work->recording, stop, sample)) {
        worker->rank = RANK_SPINNING;
        worker->last_stack_id = 0;
    } else {
        worker->rank = RANK_AT_WORK;
        worker->last_stack_id = sample->stack_id;
    }
}

static void share_slice(const struct recording *recording, GArray *workers, int64_t length_ns,
                        struct tally *charges)
{
    const struct worker *all = (const struct worker *)workers->data;
    enum rank first = RANK_NONE;
    int64_t count = 0;
    for (guint i = 0; i < workers->len; i++) {
        count = all[i].rank < first ? 1 : count + (all[i].rank == first);
        first = MIN(first, all[i].rank);
    }
    if (first == RANK_NONE)
        tally_add(charges, CHARGE_UNATTRIBUTED, length_ns);
    for (guint i = 0; first != RANK_NONE && i < workers->len; i++)
        if (all[i].rank == first)
            tally_add(charges, charge_for(recording, all[i].stack_id), length_ns / count);
}

struct tally *pause_work_divide(struct pause_work *work, const struct stop *stop, struct span part)
{
    g_autoptr(GArray) workers = g_array_new(false, false, sizeof(struct worker));
    struct rows samples = samples_in(work, stop, part);
    for (size_t i = 0; i < samples.count; i++)
        add_worker(work, work->recording->samples[samples.at[i]].thread_id, part, workers);
    add_worker(work, stop->thread_id, part, workers);

    struct tally *charges = tally_new();
    int64_t slice_ns =
        MAX(work->timeline->period_ns / SLICES_PER_PERIOD, span_length(part) / MOST_SLICES) + 1;
    for (int64_t start_ns = part.start_ns; start_ns < part.end_ns; start_ns += slice_ns) {
        int64_t length_ns = MIN(slice_ns, part.end_ns - start_ns);
        for (guint i = 0; i < workers->len; i++)
            rank_worker(work, stop, &g_array_index(workers, struct worker, i),
                        start_ns + length_ns / 2);
        share_slice(work->recording, workers, length_ns, charges);
    }
    return charges;
}
