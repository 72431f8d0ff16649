#include "analyzers/timeline/haunts.h"

#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

#define SLICE_NS (50 * NS_PER_MS)
// An estimated sleep stands for many, none of them longer than this.
#define UNREPORTED_NS (10 * NS_PER_MS)

struct stack_spots {
    bool has_way;
    enum way way; // of a sleep there that has no row
    struct spot *latest;
};

static guint hash_spot(const void *key)
{
    const struct spot *spot = key;
    guint hash = spot->way;
    for (guint i = 0; i < spot->symbols->len; i++)
        hash = hash * 1000003 + g_array_index(spot->symbols, uint32_t, i);
    return hash;
}

static gboolean equal_spots(const void *left, const void *right)
{
    const struct spot *a = left, *b = right;
    return a->way == b->way && a->symbols->len == b->symbols->len &&
           memcmp(a->symbols->data, b->symbols->data, a->symbols->len * sizeof(uint32_t)) == 0;
}

static void spot_free(void *data)
{
    struct spot *spot = data;
    g_array_unref(spot->symbols);
    g_free(spot);
}

static struct spot *spot_new(const struct recording *recording, uint32_t stack_id, enum way way)
{
    struct spot *spot = g_new(struct spot, 1);
    *spot = (struct spot){way, stack_id, g_array_new(false, false, sizeof(uint32_t))};
    recording_stack_symbols(recording, stack_in_user_space(recording, stack_id), spot->symbols);
    for (guint i = 0; i < spot->symbols->len; i++) {
        uint32_t *symbol_id = &g_array_index(spot->symbols, uint32_t, i);
        *symbol_id = recording->symbols[*symbol_id].canonical;
        spot->depth += symbol_is_own(recording, *symbol_id);
    }
    return spot;
}

static struct spot *spot_at(struct haunts *haunts, uint32_t stack_id, enum way way)
{
    struct spot **latest = &haunts->of_stack[stack_id].latest;
    if (*latest && (*latest)->way == way)
        return *latest;
    struct spot *spot = spot_new(haunts->all->recording, stack_id, way);
    if ((*latest = g_hash_table_lookup(haunts->spots, spot)))
        spot_free(spot);
    else
        g_hash_table_add(haunts->spots, *latest = spot);
    return *latest;
}

static enum way way_of_stack(struct haunts *haunts, uint32_t stack_id)
{
    struct stack_spots *known = &haunts->of_stack[stack_id];
    if (!known->has_way)
        known->way = waited_on_by_stack(haunts->all->recording, stack_id).way;
    known->has_way = true;
    return known->way;
}

struct spot *haunts_spot(struct haunts *haunts, const struct segment *sleep)
{
    const struct recording *recording = haunts->all->recording;
    const struct long_wait *wait = segment_wait(recording, sleep);
    enum way way = wait ? waited_on_by_row(recording, wait).way : WAY_UNKNOWN;
    if (!way && sleep->stack_id)
        way = way_of_stack(haunts, sleep->stack_id);
    // A thread that stands still for a pause was on its way somewhere.
    if (recording->stacks[sleep->stack_id].roles & ROLE_BIT(ROLE_STOPPED))
        return NULL;
    return way || sleep->stack_id ? spot_at(haunts, sleep->stack_id, way) : NULL;
}

// A row says more than frames do, such as whose socket it is. That holds for the short sleeps too.
static void learn_ways(struct haunts *haunts)
{
    const struct recording *recording = haunts->all->recording;
    for (size_t i = 0; i < recording->long_wait_count; i++) {
        const struct long_wait *wait = &recording->long_waits[i];
        struct stack_spots *known = &haunts->of_stack[wait->stack_id];
        haunts->has_clients[wait->thread_id] |=
            recording->resources[wait->resource_id].kind == RESOURCE_CLIENT;
        if (wait->state == OFF_CPU_RUNNABLE || known->has_way)
            continue;
        known->way = waited_on_by_row(recording, wait).way;
        known->has_way = known->way != WAY_UNKNOWN;
    }
}

// A program's children work for it, and its other processes are a part of it.
static bool is_woken_from_outside(struct analysis *all, const struct long_wait *wait)
{
    const struct recording *recording = all->recording;
    if (!wait->by_thread_id)
        return !recording->outsiders[wait->by_outsider_id].is_recorder;
    uint32_t own = recording->threads[wait->thread_id].process_id;
    uint32_t other = recording->threads[wait->by_thread_id].process_id;
    const struct analysis *ours = analysis_find(all, own), *theirs = analysis_find(all, other);
    return ours && theirs && ours->pool != theirs->pool && !wait_ended_by_child(recording, wait);
}

struct gathering {
    GArray *list;         // struct haunt
    GHashTable *position; // by spot: one more than that in the list
};

static struct haunt *visit(struct gathering *gathering, struct spot *spot, struct span span)
{
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(gathering->position, spot));
    if (!position) {
        g_array_append_vals(gathering->list, &(struct haunt){spot, .seen_until_ns = INT64_MIN}, 1);
        position = gathering->list->len;
        g_hash_table_insert(gathering->position, spot, GUINT_TO_POINTER(position));
    }
    struct haunt *haunt = &g_array_index(gathering->list, struct haunt, position - 1);
    if (span.end_ns > haunt->seen_until_ns) {
        span.start_ns = MAX(span.start_ns, haunt->seen_until_ns);
        int64_t slices = span_length(span) / SLICE_NS + 1;
        haunt->presence += slices;
        haunt->seen_until_ns = span.start_ns + slices * SLICE_NS;
    }
    return haunt;
}

static void add_sleep(struct haunts *haunts, struct gathering *gathering,
                      const struct segment *sleep)
{
    struct spot *spot = haunts_spot(haunts, sleep);
    if (!spot)
        return;
    struct haunt *haunt = visit(gathering, spot, segment_span(sleep));
    int64_t length_ns = span_length(segment_span(sleep));
    int64_t visits = sleep->estimated ? length_ns / UNREPORTED_NS + 1 : 1;
    haunt->visits += visits;
    haunt->quick += sleep->estimated || length_ns < QUICK_SLEEP_NS ? visits : 0;

    const struct long_wait *wait = segment_wait(haunts->all->recording, sleep);
    if (wait && wait->ended_by == ENDED_BY_TIMER) {
        haunt->timed++;
    } else if (wait && (wait->ended_by == ENDED_BY_TASK || wait->ended_by == ENDED_BY_INTERRUPT)) {
        haunt->fed++;
        haunt->fed_by_servers += haunts->has_clients[wait->by_thread_id];
        haunt->fed_from_outside += is_woken_from_outside(haunts->all, wait);
    }
}

static void add_passage(struct haunts *haunts, struct gathering *gathering, uint32_t stack_id,
                        int64_t time_ns)
{
    if (time_ns == NONE || way_of_stack(haunts, stack_id) != WAY_EPOLL)
        return;
    struct haunt *haunt =
        visit(gathering, spot_at(haunts, stack_id, WAY_EPOLL), (struct span){time_ns, time_ns + 1});
    haunt->visits++;
    haunt->quick++;
}

// Adds the samples of `rows` from `next` until `end_ns`, and returns the first that is left.
static size_t add_samples(struct haunts *haunts, struct gathering *gathering, struct rows rows,
                          size_t next, int64_t end_ns)
{
    for (; next < rows.count; next++) {
        const struct sample *sample = row_index_sample(haunts->all->recording, rows, next);
        if (sample->time_ns > end_ns)
            break;
        add_passage(haunts, gathering, sample->stack_id, sample->time_ns);
    }
    return next;
}

// A saturated loop does not sleep in its poll, but it is seen to pass through it.
static void gather(struct haunts *haunts, struct gathering *gathering, uint32_t thread_id,
                   const GArray *segments)
{
    struct rows rows = haunts->all->index->threads[thread_id].clock_samples;
    const struct segment *all = (const struct segment *)segments->data;
    size_t next = 0;
    for (guint i = 0; i < segments->len; i++) {
        next = add_samples(haunts, gathering, rows, next, all[i].end_ns);
        bool was_woken = i > 0 && all[i - 1].activity == ACTIVITY_ASLEEP &&
                         all[i - 1].stack_id == all[i].stack_id;
        if (segment_is_idle_sleep(&all[i]))
            add_sleep(haunts, gathering, &all[i]);
        else if (all[i].activity == ACTIVITY_RUNNABLE && !all[i].estimated && !was_woken)
            add_passage(haunts, gathering, all[i].stack_id, all[i].start_ns);
    }
    add_samples(haunts, gathering, rows, next, INT64_MAX);
}

struct haunts *haunts_new(struct analysis *all, GArray *const *segments)
{
    const struct recording *recording = all->recording;
    struct haunts *haunts = g_new(struct haunts, 1);
    *haunts = (struct haunts){g_new0(GArray *, recording->thread_count), all,
                              g_hash_table_new_full(hash_spot, equal_spots, spot_free, NULL),
                              g_new0(struct stack_spots, recording->stack_count),
                              g_new0(bool, recording->thread_count)};
    learn_ways(haunts);
    haunts->answers = g_new0(bool, recording->thread_count);
    for (size_t i = 0; i < recording->exchange_count; i++)
        haunts->answers[recording->exchanges[i].sender_id] = true;
    for (uint32_t id = 0; id < recording->thread_count; id++) {
        if (!segments[id] || segments[id]->len == 0)
            continue;
        g_autoptr(GHashTable) position = g_hash_table_new(NULL, NULL);
        struct gathering gathering = {g_array_new(false, false, sizeof(struct haunt)), position};
        gather(haunts, &gathering, id, segments[id]);
        haunts->of_thread[id] = gathering.list;
    }
    return haunts;
}

void haunts_free(struct haunts *haunts)
{
    for (size_t id = 0; id < haunts->all->recording->thread_count; id++)
        g_clear_pointer(&haunts->of_thread[id], g_array_unref);
    g_hash_table_unref(haunts->spots);
    g_free(haunts->of_thread);
    g_free(haunts->of_stack);
    g_free(haunts->has_clients);
    g_free(haunts->answers);
    g_free(haunts);
}

bool haunt_is_lively(const struct haunt *haunt)
{
    return haunt->quick >= LEAST_TURNS && 2 * haunt->quick > haunt->visits;
}

bool haunt_is_timed(const struct haunt *haunt)
{
    // Under load, the only sleeps that are long enough for a row may be those between two bursts.
    bool is_known = 2 * (haunt->timed + haunt->fed) >= haunt->visits;
    return haunt->spot->way == WAY_TIMER ||
           (is_known && !haunt->fed_from_outside && haunt->timed > 4 * haunt->fed);
}

bool haunt_hands_out_clients(const struct haunt *haunt)
{
    return !haunt_is_timed(haunt) && 2 * haunt->fed_by_servers <= haunt->fed;
}
