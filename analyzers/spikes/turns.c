// A thread that has work waiting passes through its home without a sleep, which leaves no trace. So
// a turn is put together from parts in which it surely did not: its waits, and its long runs.
#include "analyzers/spikes/turns.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/long_runs.h"
#include "analyzers/tally.h"
#include "analyzers/timeline/timeline.h"

// A busy thread has shorter waits all the time. They are a part of a turn only inside a long run.
#define LEAST_PART_NS NS_PER_MS
// Parts that are further apart are never of one turn.
#define JOINED_GAP_NS (2 * NS_PER_MS)
// A thread that is first seen later than this in a recording was born in it.
#define ATTACH_NS (100 * NS_PER_MS)

struct part {
    int64_t start_ns, end_ns, blur_ns;
    uint32_t stack_id; // of a sleep, in user space
    enum activity activity;
    bool is_estimated;
    bool follows;     // it is not seen at home since the part before, nor away for long
    bool passed_home; // that is so only because a sample shows it outside this part's work
};

// How a thread sleeps at one stack.
struct pattern {
    int64_t total_ns;
    unsigned lone, repeated; // chains of parts that have it once, and more often
    unsigned passages;       // parts that have `passed_home`
    unsigned chain, in_chain;
};

// A new set of the spans in which it surely did not sleep at home.
static GArray *spans_away(const struct lane *lane, const GArray *awake)
{
    GArray *away = awake ? g_array_copy((GArray *)awake) : spans_new();
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (!segment->estimated && !segment_rests(segment) &&
            ranges_contain(lane->scheduled, segment->start_ns))
            g_array_append_vals(away, &(struct span){segment->start_ns, segment->end_ns}, 1);
    }
    spans_unite(away);
    return away;
}

static bool rests_in(const struct lane *lane, struct span span)
{
    const struct segment *segment;
    for (size_t i = lane_seek(lane, span.start_ns); (segment = lane_segment(lane, i, span.end_ns));
         i++)
        if (segment_rests(segment) && !segment->estimated)
            return true;
    return false;
}

static bool stack_has(const struct recording *recording, uint32_t stack_id, uint32_t canonical)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_id, symbols);
    for (guint i = 0; i < symbols->len; i++)
        if (recording->symbols[g_array_index(symbols, uint32_t, i)].canonical == canonical)
            return true;
    return false;
}

// Whether a sample between two sleeps at one stack lacks the function by which that leaves the
// loop.
static bool passes_home(const struct row_index *index, uint32_t thread_id, uint32_t home_stack_id,
                        uint32_t stack_id, struct span gap)
{
    const struct recording *recording = index->recording;
    struct rows samples = row_index_within(recording, index->threads[thread_id].clock_samples, gap);
    if (samples.count == 0 || !home_stack_id)
        return false;
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_id, symbols);
    uint32_t branch = 0;
    for (guint i = symbols->len; i-- > 1 && !branch;) {
        uint32_t id = recording->symbols[g_array_index(symbols, uint32_t, i)].canonical;
        branch = stack_has(recording, home_stack_id, id) ? 0 : id;
    }
    for (size_t i = 0; i < samples.count && branch; i++) {
        uint32_t id = recording->samples[samples.at[i]].stack_id;
        if (id && recording->stacks[id].mark == STACK_WHOLE && !stack_has(recording, id, branch))
            return true;
    }
    return false;
}

static GArray *parts_of(const struct recording *recording, const struct lane *lane,
                        const GArray *runs)
{
    GArray *parts = g_array_new(false, false, sizeof(struct part));
    for (guint i = 0; i < runs->len; i++) {
        const struct long_run *run = &g_array_index(runs, struct long_run, i);
        struct part part = {run->start_ns, run->end_ns, run->blur_ns, .activity = ACTIVITY_RUNNING};
        g_array_append_val(parts, part);
    }
    const struct segment *all = (const struct segment *)lane->segments->data;
    for (guint i = 0; i < lane->segments->len; i++) {
        bool sleeps = all[i].activity == ACTIVITY_ASLEEP && !segment_rests(&all[i]);
        if (!sleeps && (all[i].activity != ACTIVITY_RUNNABLE || all[i].estimated))
            continue;
        struct part part = {all[i].start_ns, all[i].end_ns,
                            .stack_id = stack_in_user_space(recording, all[i].stack_id),
                            .activity = all[i].activity, .is_estimated = all[i].estimated};
        if (part.end_ns - part.start_ns >= LEAST_PART_NS || (sleeps && part.is_estimated))
            g_array_append_val(parts, part);
    }
    g_array_sort(parts, time_compare);
    return parts;
}

static void link_parts(GArray *parts, const struct row_index *index, const struct lane *lane,
                       uint32_t home_stack_id)
{
    struct part last = {0};
    for (guint i = 0; i < parts->len; i++) {
        struct part *part = &g_array_index(parts, struct part, i);
        if (part->is_estimated)
            continue;
        struct span gap = {last.end_ns, part->start_ns};
        part->follows = last.activity &&
                        span_length(gap) <= JOINED_GAP_NS + last.blur_ns + part->blur_ns &&
                        !rests_in(lane, gap);
        part->passed_home = part->follows && part->activity == ACTIVITY_ASLEEP &&
                            part->stack_id == last.stack_id &&
                            passes_home(index, lane->thread_id, home_stack_id, part->stack_id, gap);
        part->follows &= !part->passed_home;
        last = part->end_ns > last.end_ns || !last.activity ? *part : last;
    }
}

// A new table of struct pattern, by stack. A sleep that is too short for a row counts as lone.
static GHashTable *patterns_of(const GArray *parts)
{
    GHashTable *patterns = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    unsigned chain = 0;
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        chain += !part->follows && !part->is_estimated;
        if (part->activity != ACTIVITY_ASLEEP)
            continue;
        void *key = GUINT_TO_POINTER(part->stack_id);
        struct pattern *pattern = g_hash_table_lookup(patterns, key);
        if (!pattern)
            g_hash_table_insert(patterns, key, pattern = g_new0(struct pattern, 1));
        pattern->total_ns += part->end_ns - part->start_ns;
        pattern->passages += part->passed_home;
        if (part->is_estimated) {
            pattern->lone++;
            continue;
        }
        pattern->in_chain = pattern->chain == chain ? pattern->in_chain + 1 : 1;
        pattern->chain = chain;
        pattern->lone += (pattern->in_chain == 1) - (pattern->in_chain == 2);
        pattern->repeated += pattern->in_chain == 2;
    }
    return patterns;
}

// Whether a turn is apt to have one such part, so that a second belongs to the next turn.
static bool is_routine(const struct part *part, GHashTable *patterns, int64_t life_ns)
{
    if (part->activity != ACTIVITY_ASLEEP)
        return part->activity == ACTIVITY_RUNNABLE;
    const struct pattern *pattern = g_hash_table_lookup(patterns, GUINT_TO_POINTER(part->stack_id));
    return (pattern->lone >= 3 && 4 * pattern->lone >= pattern->repeated) ||
           pattern->passages >= 2 || pattern->total_ns > life_ns / 5 * 4;
}

// Where a turn's stretch reaches only a little further, that is where it began or ended.
static void widen(struct turn *turn, const GArray *away, int64_t after_ns, int64_t before_ns)
{
    const struct span *all = (const struct span *)away->data;
    size_t at = ranges_seek(away, turn->start_ns);
    if (at < away->len && all[at].start_ns >= MAX(after_ns, turn->start_ns - JOINED_GAP_NS))
        turn->start_ns = MIN(turn->start_ns, all[at].start_ns);
    at = ranges_seek(away, turn->end_ns - 1);
    if (at < away->len && all[at].end_ns <= MIN(before_ns, turn->end_ns + JOINED_GAP_NS))
        turn->end_ns = MAX(turn->end_ns, all[at].end_ns);
}

// The time between its start-up and its shutdown, neither of which is a turn.
static struct span time_on_duty(const struct recording *recording, const struct lane *lane)
{
    const struct thread *thread = &recording->threads[lane->thread_id];
    bool was_born = thread->start_ns > recording->header.start_ns + ATTACH_NS ||
                    recording->processes[thread->process_id].exec_number > 0;
    struct span rests = {INT64_MAX, INT64_MIN};
    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment_rests(segment))
            rests = (struct span){MIN(rests.start_ns, segment->start_ns), segment->end_ns};
    }
    return (struct span){was_born && thread->start_ns >= recording->range.start_ns ? rests.start_ns
                                                                                   : INT64_MIN,
                         lane->life.end_ns < recording->range.end_ns ? rests.end_ns : INT64_MAX};
}

struct walk {
    const struct lane *lane;
    const GArray *away;
    struct span on_duty;
    GArray *list;
    int64_t done_ns;
};

// `next_ns` is when the thread's next one begins.
static void finish(struct walk *walk, struct turn turn, int64_t next_ns)
{
    widen(&turn, walk->away, walk->done_ns, next_ns);
    walk->done_ns = turn.end_ns;
    if (turn.end_ns - turn.start_ns < LONG_TURN_NS || turn.start_ns < walk->on_duty.start_ns ||
        turn.end_ns > walk->on_duty.end_ns)
        return;
    if (!ranges_contain(walk->lane->scheduled, turn.start_ns - 1) ||
        !ranges_contain(walk->lane->scheduled, turn.end_ns))
        turn.evidence = EVIDENCE_LOWER_BOUND;
    g_array_append_val(walk->list, turn);
}

// `blank` has all but the times and the evidence.
static void join_parts(struct walk *walk, const GArray *parts, struct turn blank, int64_t life_ns)
{
    g_autoptr(GHashTable) patterns = patterns_of(parts);
    struct turn turn = {0};
    bool has_routine = false;
    for (guint i = 0; i < parts->len; i++) {
        const struct part *part = &g_array_index(parts, struct part, i);
        if (part->is_estimated)
            continue;
        bool routine = is_routine(part, patterns, life_ns);
        bool touches = turn.thread_id && part->start_ns <= turn.end_ns;
        if (!touches && (!part->follows || (routine && has_routine))) {
            if (turn.thread_id)
                finish(walk, turn, part->start_ns);
            turn = blank;
            turn.start_ns = turn.end_ns = part->start_ns;
            has_routine = false;
        }
        // To wait for a CPU on being woken is a part of any sleep.
        has_routine |= routine && !(touches && part->activity == ACTIVITY_RUNNABLE);
        turn.end_ns = MAX(turn.end_ns, part->end_ns);
        turn.evidence = part->blur_ns ? EVIDENCE_SAMPLED : turn.evidence;
    }
    if (turn.thread_id)
        finish(walk, turn, INT64_MAX);
}

// What the threads of a recording share.
struct common {
    struct long_runs *runs;
    GHashTable *awake; // by thread id: the spans of its rows of the table `turn`
};

static void *common_run(struct analysis *all)
{
    struct common *common = g_new(struct common, 1);
    *common =
        (struct common){long_runs_new(all->index),
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    for (size_t i = 0; i < all->recording->long_turn_count; i++) {
        const struct long_turn *row = &all->recording->long_turns[i];
        GArray *spans = g_hash_table_lookup(common->awake, GUINT_TO_POINTER(row->thread_id));
        if (!spans)
            g_hash_table_insert(common->awake, GUINT_TO_POINTER(row->thread_id),
                                spans = spans_new());
        struct span span =
            span_clip((struct span){row->start_ns, row->end_ns}, all->recording->range);
        g_array_append_val(spans, span);
    }
    return common;
}

static void common_free(void *result)
{
    struct common *common = result;
    long_runs_free(common->runs);
    g_hash_table_unref(common->awake);
    g_free(common);
}

static void add_process(struct turns *turns, struct analysis *process)
{
    static const struct analyzer analyzer = {common_run, common_free};
    const struct common *common = analysis_result(process->all, &analyzer);
    const struct timeline *timeline = timeline_of(process);
    g_autoptr(GArray) dated = analysis_covered(process, SOURCE_TURNS, EVIDENCE_EXACT);
    g_autoptr(GArray) lives = spans_new();
    for (size_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        const struct habit *habit = habit_of(process, lane->thread_id);
        if (habit->duty < DUTY_LOOP)
            continue;
        g_array_append_val(lives, lane->life);
        g_autoptr(GArray) away =
            spans_away(lane, g_hash_table_lookup(common->awake, GUINT_TO_POINTER(lane->thread_id)));
        g_autoptr(GArray) runs = long_runs_find(common->runs, lane, habit, away, dated);
        g_autoptr(GArray) parts = parts_of(process->recording, lane, runs);
        link_parts(parts, process->index, lane, habit->home_stack_id);
        struct walk walk = {lane, away, time_on_duty(process->recording, lane), turns->list,
                            INT64_MIN};
        join_parts(&walk, parts,
                   (struct turn){.usual_ns = habit->usual_ns, lane->thread_id, habit->duty},
                   span_length(span_clip(lane->life, timeline->span)));
    }
    spans_unite(lives);
    g_array_unref(turns->covered);
    turns->covered = spans_intersect(lives, timeline->known[KIND_WORKING].covered);
}

static void *turns_run(struct analysis *analysis)
{
    struct turns *turns = g_new(struct turns, 1);
    *turns = (struct turns){g_array_new(false, false, sizeof(struct turn)), spans_new()};
    if (!analysis->parts)
        add_process(turns, analysis);
    for (guint i = 0; analysis->parts && i < analysis->parts->len; i++) {
        const struct turns *part = turns_of(analysis->parts->pdata[i]);
        g_array_append_vals(turns->list, part->list->data, part->list->len);
        g_array_append_vals(turns->covered, part->covered->data, part->covered->len);
    }
    g_array_sort(turns->list, time_compare);
    spans_unite(turns->covered);
    return turns;
}

static void turns_free(void *result)
{
    struct turns *turns = result;
    g_array_unref(turns->list);
    g_array_unref(turns->covered);
    g_free(turns);
}

const struct turns *turns_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {turns_run, turns_free};
    return analysis_result(analysis, &analyzer);
}
