#include "analyzers/pauses/bystanders.h"

#include "analyzers/pauses/arrival.h"
#include "analyzers/ranges.h"
#include "analyzers/tally.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/observed.h"

#include <math.h>

// This many samples of a thread settle where it spends its time as well as all of them would.
enum { ENOUGH_SAMPLES = 20000 };
// A function belongs to pauses if luck would put any of its thread's functions in so many, and
// never outside, this seldom.
#define CHANCE 0.001

struct habits {
    struct tally *inside, *outside; // samples, by site
    struct tally *pauses;           // in how many it was seen, by site
    const struct stop *stop;        // for which `called_in` holds
    struct span called_in;
};

struct bystanders {
    const struct row_index *index;
    const struct timeline *timeline;
    GHashTable *sites;   // by stack id: twice its site, plus one if it runs generated code
    GHashTable *habits;  // by thread id
    double inside_share; // of the time in which pauses were watched, that in them
    const struct stop *stop;
    struct tally *collector_sites; // in `stop`
};

static void habits_free(void *data)
{
    struct habits *habits = data;
    tally_free(habits->inside);
    tally_free(habits->outside);
    tally_free(habits->pauses);
    g_free(habits);
}

struct bystanders *bystanders_new(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_observed(analysis);
    int64_t stopped_ns = spans_length(timeline->stopped);
    struct bystanders *bystanders = g_new(struct bystanders, 1);
    *bystanders = (struct bystanders){
        .index = analysis->index,
        .timeline = timeline,
        .sites = g_hash_table_new(NULL, NULL),
        .habits = g_hash_table_new_full(NULL, NULL, NULL, habits_free),
        .inside_share =
            (double)stopped_ns / MAX(spans_length(timeline->pauses.covered), stopped_ns + 1),
    };
    return bystanders;
}

void bystanders_free(struct bystanders *bystanders)
{
    if (!bystanders)
        return;
    g_hash_table_unref(bystanders->habits);
    g_hash_table_unref(bystanders->sites);
    tally_free(bystanders->collector_sites);
    g_free(bystanders);
}

struct whereabouts {
    uint32_t site;
    bool is_generated; // a JIT's code is on the stack
};

static struct whereabouts locate(struct bystanders *bystanders, uint32_t stack_id)
{
    const struct recording *recording = bystanders->index->recording;
    void *key = GUINT_TO_POINTER(stack_id), *value;
    if (!g_hash_table_lookup_extended(bystanders->sites, key, NULL, &value)) {
        bool is_generated = stack_has_generated_code(recording, stack_id);
        value = GSIZE_TO_POINTER(2 * (size_t)stack_site(recording, stack_id) + is_generated);
        g_hash_table_insert(bystanders->sites, key, value);
    }
    return (struct whereabouts){GPOINTER_TO_SIZE(value) / 2, GPOINTER_TO_SIZE(value) % 2};
}

static struct habits *habits_of(struct bystanders *bystanders, uint32_t thread_id)
{
    struct habits *habits = g_hash_table_lookup(bystanders->habits, GUINT_TO_POINTER(thread_id));
    if (habits)
        return habits;
    habits = g_new(struct habits, 1);
    *habits = (struct habits){tally_new(), tally_new(), tally_new()};
    g_hash_table_insert(bystanders->habits, GUINT_TO_POINTER(thread_id), habits);

    const struct timeline *timeline = bystanders->timeline;
    struct rows samples = bystanders->index->threads[thread_id].clock_samples;
    g_autoptr(Tally) latest = tally_new(); // by site: the number of the last pause that had it
    for (size_t i = 0; i < samples.count; i += samples.count / ENOUGH_SAMPLES + 1) {
        const struct sample *sample = &bystanders->index->recording->samples[samples.at[i]];
        uint32_t site = locate(bystanders, sample->stack_id).site;
        if (ranges_contain(timeline->stopped, sample->time_ns)) {
            int64_t newer = (int64_t)ranges_seek(timeline->stopped, sample->time_ns) + 1 -
                            tally_get(latest, site);
            tally_add(latest, site, newer);
            tally_add(habits->pauses, site, newer > 0);
            tally_add(habits->inside, site, 1);
        } else if (ranges_contain(timeline->pauses.covered, sample->time_ns)) {
            tally_add(habits->outside, site, 1);
        }
    }
    return habits;
}

// Whether the thread is at the site often enough outside pauses, for how often it is inside them.
static bool is_habit(const struct bystanders *bystanders, const struct habits *habits,
                     uint32_t site)
{
    double share = bystanders->inside_share;
    double least =
        symbol_is_own(bystanders->index->recording, site) ? BYSTANDER_OWN_RATIO : BYSTANDER_RATIO;
    return (double)tally_get(habits->outside, site) * share >
           least * (double)tally_get(habits->inside, site) * (1 - share);
}

// Samples come in runs, so it is pauses that are counted: one phase of a compilation may well fall
// inside one of them.
static bool belongs_to_pauses(const struct habits *habits, uint32_t site)
{
    int64_t inside = tally_total(habits->inside);
    double luck = (double)inside / (double)MAX(inside + tally_total(habits->outside), 1);
    double tries = (double)(tally_count(habits->inside) + tally_count(habits->outside));
    return tally_get(habits->outside, site) <= tally_get(habits->inside, site) / 10 &&
           tries * pow(luck, (double)tally_get(habits->pauses, site)) < CHANCE;
}

// A thread that mostly works outside pauses has a short task fall inside one now and then.
static bool may_be_called_in(const struct habits *habits, uint32_t site)
{
    return tally_total(habits->inside) >= tally_total(habits->outside) ||
           tally_get(habits->inside, site) >= SAMPLED_STRETCH_PERIODS;
}

// A sleep for a lock or a page is in the middle of something.
static bool is_rest(const struct recording *recording, const struct segment *segment)
{
    return segment->activity == ACTIVITY_ASLEEP && segment->kind != KIND_FROZEN &&
           !(recording->stacks[segment->stack_id].roles &
             (ROLE_BIT(ROLE_LOCK) | ROLE_BIT(ROLE_FAULT)));
}

// From the thread's first rest in the pause to its last, where a rest is a sleep or a spin. What it
// does before that it was doing already, and what it does afterwards it goes on with. A worker may
// need a moment on a CPU after the pause to go back to sleep.
static struct span find_called_in(const struct bystanders *bystanders, const struct stop *stop,
                                  uint32_t thread_id)
{
    const struct recording *recording = bystanders->index->recording;
    const struct lane *lane = timeline_lane(bystanders->timeline, thread_id);
    int64_t period_ns = bystanders->timeline->period_ns;
    struct span rested = {INT64_MAX, INT64_MIN};
    int64_t known_ns = MAX(stop->start_ns - period_ns / 4, bystanders->timeline->span.start_ns),
            ran_after_ns = 0;
    const struct segment *segment = NULL;
    for (size_t i = lane_seek(lane, known_ns);
         ran_after_ns < period_ns / 4 && rested.end_ns < stop->end_ns; i++) {
        segment = lane_segment(lane, i, INT64_MAX);
        // It was not yet born, or has ended, or was not sampled while switches were off.
        if (!segment || segment->start_ns > known_ns)
            rested =
                span_hull(rested, (struct span){known_ns, segment ? segment->start_ns : INT64_MAX});
        if (!segment)
            break;
        if (is_rest(recording, segment) ||
            (lane->has_estimates && segment->activity == ACTIVITY_UNKNOWN))
            rested = span_hull(rested, segment_span(segment));
        if (segment->activity == ACTIVITY_RUNNING)
            ran_after_ns += MAX(0, segment->end_ns - MAX(segment->start_ns, stop->end_ns));
        known_ns = segment->end_ns;
    }

    struct span near = {stop->start_ns - period_ns, stop->end_ns + period_ns};
    struct rows samples =
        row_index_within(recording, bystanders->index->threads[thread_id].clock_samples, near);
    for (size_t i = 0; i < samples.count; i++) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        if (sample_spins(recording, sample))
            rested = span_hull(rested, (struct span){sample->time_ns, sample->time_ns});
    }
    return rested;
}

static bool collector_was_there(struct bystanders *bystanders, const struct stop *stop,
                                uint32_t site)
{
    const struct recording *recording = bystanders->index->recording;
    if (bystanders->stop != stop) {
        bystanders->stop = stop;
        tally_free(bystanders->collector_sites);
        bystanders->collector_sites = tally_new();
        struct rows samples = row_index_within(
            recording, bystanders->index->threads[stop->thread_id].clock_samples, stop_span(stop));
        for (size_t i = 0; i < samples.count; i++)
            tally_add(bystanders->collector_sites,
                      locate(bystanders, recording->samples[samples.at[i]].stack_id).site, 1);
    }
    return symbol_is_own(recording, site) && tally_get(bystanders->collector_sites, site) > 0;
}

// Code further down may be a collector's work, or a compiler thread's way out of its wait.
static bool ends_in_idle_frame(const struct recording *recording, uint32_t stack_id)
{
    uint32_t frame_id = recording->stacks[stack_in_user_space(recording, stack_id)].frame_id;
    return recording->frames[frame_id].roles & ROLE_BIT(ROLE_IDLE);
}

bool bystanders_include(struct bystanders *bystanders, const struct stop *stop,
                        const struct sample *sample)
{
    if (sample->thread_id == stop->thread_id)
        return false;
    const struct recording *recording = bystanders->index->recording;
    struct habits *habits = habits_of(bystanders, sample->thread_id);
    struct whereabouts at = locate(bystanders, sample->stack_id);
    if (at.is_generated || is_habit(bystanders, habits, at.site))
        return true;
    // It is waiting for the pause, or inside it.
    uint32_t roles = recording->stacks[sample->stack_id].roles;
    if (sample_spins(recording, sample) || ends_in_idle_frame(recording, sample->stack_id) ||
        roles & (ROLE_BIT(ROLE_PAUSE) | ROLE_BIT(ROLE_IN_PAUSE)))
        return false;
    if (habits->stop != stop) {
        habits->stop = stop;
        habits->called_in = find_called_in(bystanders, stop, sample->thread_id);
    }
    bool has_stopped = roles & (ROLE_BIT(ROLE_STOPPED) | ROLE_BIT(ROLE_IDLE)) ||
                       span_contains(habits->called_in, sample->time_ns);
    return !(has_stopped && may_be_called_in(habits, at.site)) &&
           !belongs_to_pauses(habits, at.site) && !collector_was_there(bystanders, stop, at.site);
}
