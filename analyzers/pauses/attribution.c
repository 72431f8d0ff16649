// The sync phase goes to the straggler's stack, or to "[waiting for a CPU]" if it was runnable.
// Each moment of the work phase is shared among the threads that do the work: see pause_work.h and
// bystanders.h. Threads that spin get nothing while any thread works. A worker that is off the CPU
// is charged by its last stack. Time in which the collector was frozen, or any thread during the
// sync phase, goes to "[frozen]" and is left out of the findings on pauses. Phases too short for
// their own samples are pooled by cause, and the pool is divided by all of its samples.
#include "analyzers/pauses/attribution.h"

#include "analyzers/pauses/pause_work.h"
#include "analyzers/ranges.h"
#include "analyzers/thresholds.h"

// A part of a pause, whose time is divided in proportion to profiles[profile], a tally of charges.
// All the short pauses of one cause have the same profile.
struct phase {
    struct span span;
    uint32_t profile;
};

struct builder {
    struct analysis *analysis;
    struct attribution *attribution;
    struct bystanders *bystanders;
    struct pause_work *work;
    const struct timeline *timeline;
    GHashTable *cause_numbers; // name -> its position in `causes`, plus one
    GPtrArray *pools;          // by cause
    GArray *pool_profiles;     // uint32_t, by cause
    uint32_t frozen_profile;
    GArray *frozen; // the set of spans of CHARGE_FROZEN in the present stop
};

// Takes `profile`, which may be NULL for now.
static uint32_t add_profile(struct attribution *attribution, struct tally *profile)
{
    g_ptr_array_add(attribution->profiles, profile);
    return attribution->profiles->len - 1;
}

static void add_phase(struct builder *builder, const struct stop *stop, struct span span,
                      uint32_t profile)
{
    if (span_length(span) > 0)
        g_array_append_vals(builder->attribution->phases[stop->scope],
                            &(struct phase){span, profile}, 1);
}

// A freeze holds a pause up while its thread is frozen, and its sync phase while any thread is.
static void find_frozen(struct builder *builder, const struct stop *stop)
{
    g_array_set_size(builder->frozen, 0);
    if (builder->timeline->known[KIND_FROZEN].covered->len == 0 ||
        span_length(stop_span(stop)) < STARVED_PAUSE_NS)
        return;
    g_autoptr(GPtrArray) lanes = timeline_lanes_in(builder->timeline, stop_span(stop));
    for (guint i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        struct span needed = lane->thread_id == stop->thread_id ? stop_span(stop) : stop->sync;
        if (!(lane->kinds & KIND_BIT(KIND_FROZEN)))
            continue;
        const struct segment *segment;
        for (size_t j = lane_seek(lane, needed.start_ns);
             (segment = lane_segment(lane, j, needed.end_ns)); j++) {
            struct span span = span_clip(segment_span(segment), needed);
            if (segment->kind == KIND_FROZEN)
                g_array_append_val(builder->frozen, span);
        }
    }
    spans_unite(builder->frozen);
    g_array_append_vals(builder->attribution->frozen, builder->frozen->data, builder->frozen->len);
}

static int64_t thawed_ns(const struct builder *builder, struct span span)
{
    return span_length(span) - ranges_overlap(builder->frozen, span);
}

// Takes the beginning of `*left`, up to the next freeze. A freeze that it begins with becomes a
// phase of its own first.
static struct span take_thawed(struct builder *builder, const struct stop *stop, struct span *left)
{
    struct span thawed = *left;
    for (size_t i = ranges_seek(builder->frozen, left->start_ns); i < builder->frozen->len; i++) {
        struct span freeze = span_clip(g_array_index(builder->frozen, struct span, i), thawed);
        if (freeze.start_ns > thawed.start_ns) {
            thawed.end_ns = MIN(thawed.end_ns, freeze.start_ns);
            break;
        }
        add_phase(builder, stop, freeze, builder->frozen_profile);
        thawed.start_ns = freeze.end_ns;
    }
    left->start_ns = thawed.end_ns;
    return thawed;
}

static guint find_cause(struct builder *builder, const char *name)
{
    void *key = (void *)(name ? name : "");
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->cause_numbers, key));
    if (number)
        return number - 1;
    uint32_t profile = add_profile(builder->attribution, NULL);
    g_array_append_vals(builder->attribution->causes, &(struct cause){name}, 1);
    g_array_append_val(builder->pool_profiles, profile);
    g_ptr_array_add(builder->pools, pool_new());
    g_hash_table_insert(builder->cause_numbers, key, GUINT_TO_POINTER(builder->pools->len));
    return builder->pools->len - 1;
}

// Returns the part of the sync phase that lack of CPU explains.
static struct starvation attribute_sync(struct builder *builder, const struct stop *stop,
                                        struct straggler straggler)
{
    struct starvation starvation = {0};
    int64_t sync_ns = thawed_ns(builder, stop->sync);
    if (!straggler.thread_id || straggler.activity == ACTIVITY_RUNNABLE)
        starvation = starvation_measure(builder->analysis, builder->bystanders, stop, stop->sync);
    if (straggler.activity == ACTIVITY_RUNNABLE)
        starvation.ns = sync_ns;

    struct tally *profile = tally_new();
    if (starvation.ns > 0)
        tally_add(profile, CHARGE_STARVED, starvation.ns);
    if (starvation.ns < sync_ns)
        tally_add(profile, straggler.stack_id ? straggler.stack_id : CHARGE_UNATTRIBUTED,
                  sync_ns - starvation.ns);
    uint32_t number = add_profile(builder->attribution, profile);
    for (struct span left = stop->sync; span_length(left) > 0;)
        add_phase(builder, stop, take_thawed(builder, stop, &left), number);
    return starvation;
}

// With no samples there is nothing to divide, and one pool says so for all.
static bool is_long(const struct builder *builder, struct span span)
{
    int64_t period_ns = builder->timeline->period_ns;
    return period_ns > 0 && span_length(span) >= POOLED_PAUSE_PERIODS * period_ns;
}

static void attribute_thawed_work(struct builder *builder, const struct stop *stop, guint cause,
                                  struct span part)
{
    struct attribution *attribution = builder->attribution;
    if (is_long(builder, part)) {
        add_phase(builder, stop, part,
                  add_profile(attribution, pause_work_divide(builder->work, stop, part)));
    } else if (span_length(part) > 0) {
        pause_work_pool(builder->work, stop, part, builder->pools->pdata[cause]);
        g_array_index(attribution->causes, struct cause, cause).pooled_ns += span_length(part);
        add_phase(builder, stop, part, g_array_index(builder->pool_profiles, uint32_t, cause));
    }
}

static void attribute_work(struct builder *builder, const struct stop *stop, guint cause,
                           struct span part)
{
    while (span_length(part) > 0)
        attribute_thawed_work(builder, stop, cause, take_thawed(builder, stop, &part));
}

static struct starvation measure_starvation(struct builder *builder, const struct stop *stop,
                                            struct span part)
{
    return span_length(part) >= STARVED_PAUSE_NS
               ? starvation_measure(builder->analysis, builder->bystanders, stop, part)
               : (struct starvation){0};
}

static void note_starvation(struct builder *builder, const struct stop *stop,
                            struct starvation in_sync, struct starvation in_work)
{
    struct starved_stop starved = {
        stop, {in_sync.ns + in_work.ns, in_sync.throttled_ns + in_work.throttled_ns}, in_sync.ns};
    if (starved.starvation.ns >= STARVED_PAUSE_NS)
        g_array_append_val(builder->attribution->starved, starved);
}

static void attribute(struct builder *builder, const struct stop *stop)
{
    struct attribution *attribution = builder->attribution;
    const struct timeline *timeline = builder->timeline;
    struct span whole = stop_span(stop);
    guint cause = find_cause(builder, stop->cause);
    g_array_index(attribution->causes, struct cause, cause).count++;
    g_array_index(attribution->causes, struct cause, cause).total_ns += span_length(whole);
    attribution->spin_ns += pause_work_spin_ns(builder->work, stop, whole);

    find_frozen(builder, stop);

    // A sync phase is set apart if it may be long, or if samples can show it.
    int64_t sync_ns = stop->scope == SCOPE_PROCESS ? thawed_ns(builder, stop->sync) : 0;
    bool may_be_long = sync_ns >= timeline_surely_ns(timeline, stop->sampled, LONG_SYNC_NS);
    if (!may_be_long && !(is_long(builder, whole) && sync_ns >= timeline->period_ns)) {
        attribute_work(builder, stop, cause, whole);
        note_starvation(builder, stop, (struct starvation){0},
                        measure_starvation(builder, stop, whole));
        return;
    }

    struct span work = {stop->sync.end_ns, stop->end_ns};
    struct straggler straggler = straggler_find(builder->analysis, stop);
    attribute_work(builder, stop, cause, (struct span){stop->start_ns, stop->sync.start_ns});
    struct starvation in_sync = attribute_sync(builder, stop, straggler);
    attribute_work(builder, stop, cause, work);
    struct starvation in_work = measure_starvation(builder, stop, work);
    note_starvation(builder, stop, in_sync, in_work);

    if (may_be_long && sync_ns >= LONG_SYNC_SHARE * (thawed_ns(builder, whole) - in_work.ns))
        g_array_append_vals(attribution->late, &(struct late_stop){stop, straggler}, 1);
}

static void *attribution_run(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    struct attribution *attribution = g_new(struct attribution, 1);
    *attribution = (struct attribution){
        .late = g_array_new(false, false, sizeof(struct late_stop)),
        .starved = g_array_new(false, false, sizeof(struct starved_stop)),
        .frozen = spans_new(),
        .causes = g_array_new(false, false, sizeof(struct cause)),
        .phases = {g_array_new(false, false, sizeof(struct phase)),
                   g_array_new(false, false, sizeof(struct phase))},
        .profiles = g_ptr_array_new_with_free_func((GDestroyNotify)tally_free),
    };
    g_autoptr(Bystanders) bystanders = bystanders_new(analysis);
    g_autoptr(PauseWork) work = pause_work_new(analysis, bystanders);
    g_autoptr(GHashTable) cause_numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func((GDestroyNotify)pool_free);
    g_autoptr(GArray) pool_profiles = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) frozen = spans_new();
    struct tally *all_frozen = tally_new();
    tally_add(all_frozen, CHARGE_FROZEN, 1);
    struct builder builder = {analysis, attribution,   bystanders,
                              work,     timeline,      cause_numbers,
                              pools,    pool_profiles, add_profile(attribution, all_frozen),
                              frozen};
    for (guint i = 0; i < timeline->stops->len; i++)
        attribute(&builder, &g_array_index(timeline->stops, struct stop, i));
    spans_unite(attribution->frozen);

    for (guint i = 0; i < pools->len; i++) {
        const struct pool *pool = pools->pdata[i];
        attribution->profiles->pdata[g_array_index(pool_profiles, uint32_t, i)] =
            pool_weights(pool);
        g_array_index(attribution->causes, struct cause, i).pooled_samples = pool->samples;
    }
    return attribution;
}

static void attribution_free(void *result)
{
    struct attribution *attribution = result;
    g_array_unref(attribution->late);
    g_array_unref(attribution->starved);
    g_array_unref(attribution->frozen);
    g_array_unref(attribution->causes);
    g_array_unref(attribution->phases[SCOPE_PROCESS]);
    g_array_unref(attribution->phases[SCOPE_THREAD]);
    g_ptr_array_unref(attribution->profiles);
    g_free(attribution);
}

const struct attribution *attribution_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {attribution_run, attribution_free};
    return analysis_result(analysis, &analyzer);
}

// Each entry begins with its stop, and the stops lie in one array.
static int compare_entries(const void *stop, const void *entry)
{
    const struct stop *a = stop, *b = *(const struct stop *const *)entry;
    return (a > b) - (a < b);
}

static const void *find_entry(GArray *entries, const struct stop *stop)
{
    if (entries->len == 0)
        return NULL;
    return bsearch(stop, entries->data, entries->len, g_array_get_element_size(entries),
                   compare_entries);
}

const struct late_stop *attribution_late(const struct attribution *attribution,
                                         const struct stop *stop)
{
    return find_entry(attribution->late, stop);
}

const struct starved_stop *attribution_starved(const struct attribution *attribution,
                                               const struct stop *stop)
{
    return find_entry(attribution->starved, stop);
}

void attribution_charge(const struct attribution *attribution, enum scope scope, struct span span,
                        struct tally *charges)
{
    // Threads' own pauses overlap, so they cannot be searched by their ends.
    const GArray *phases = attribution->phases[scope];
    size_t first = scope == SCOPE_PROCESS ? ranges_seek(phases, span.start_ns) : 0;
    g_autoptr(Tally) by_profile = tally_new();
    for (size_t i = first; i < phases->len; i++) {
        const struct phase *phase = &g_array_index(phases, struct phase, i);
        if (phase->span.start_ns >= span.end_ns)
            break;
        tally_add(by_profile, phase->profile, span_length(span_clip(phase->span, span)));
    }

    g_autoptr(GArray) shares = tally_shares(by_profile);
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        const struct tally *profile = attribution->profiles->pdata[share.id];
        if (tally_total(profile) > 0)
            tally_spread(charges, profile, share.ns);
        else if (share.ns > 0)
            tally_add(charges, CHARGE_UNATTRIBUTED, share.ns);
    }
}

struct tally *attribution_charges(struct analysis *analysis, struct span span)
{
    struct tally *charges = tally_new();
    for (guint i = 0; i < analysis->processes->len; i++) {
        struct analysis *process = analysis_process(analysis, i);
        if (timeline_of(process)->stops->len == 0)
            continue;
        attribution_charge(attribution_of(process), SCOPE_PROCESS, span, charges);
        attribution_charge(attribution_of(process), SCOPE_THREAD, span, charges);
    }
    return charges;
}
