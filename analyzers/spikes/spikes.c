// The longest wait makes a spike, and gives it its length. The waits that lie mostly inside it join
// it, unless one is much shorter and has another cause. One that was for another thread, and was
// over while the stall went on, joins only if it is seen to have the same cause. A wait that has
// not ended counts as far as it was seen. Where requests were watched, a turn is a spike only if it
// overlaps none that they show, and only on a thread that serves them, unless there were fewer than
// LEAST_TURNS. Without requests, workers count only while all of them are blocked, or are busy in a
// program that mostly is not, since nothing waits for a batch job.
//
// A long poll is no spike: no thread was busy with it, and its connection is not usually quick. In
// a runtime that moves tasks among threads, PILE_LEAST requests that are let go together are one
// all the same.
#include "analyzers/spikes/spikes.h"

#include "analyzers/ranges.h"
#include "analyzers/spikes/answers.h"
#include "analyzers/spikes/blame.h"
#include "analyzers/spikes/delays.h"
#include "analyzers/spikes/phrases.h"
#include "analyzers/spikes/requests.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/homes.h"

// Of the waits that last until a spike ends, only so many of the longest have their paths read.
enum { MOST_EXAMINED = 32 };

const char *const spike_evidence_names[] = {"requests", "turns", "pause", "freeze", NULL};

struct entrant {
    int64_t middle_ns;
    const struct delay *delay;
    struct blame *blame; // NULL until it is needed
    bool is_taken;       // by a spike
};

struct search {
    struct analysis *analysis;
    GArray *entrants; // by middle
    struct spikes *spikes;
};

static const struct blame *examine(const struct search *search, struct entrant *entrant)
{
    if (!entrant->blame) {
        entrant->blame = g_new(struct blame, 1);
        *entrant->blame = blame_of(search->analysis, entrant->delay);
    }
    return entrant->blame;
}

// Where requests were watched they tell a spike's length, and a turn only adds what none felt.
static bool is_second_hand(const struct delay *delay)
{
    return delay->shown_by == SPIKE_TURNS && delay->was_watched;
}

static int compare_precedence(const void *left, const void *right)
{
    const struct entrant *a = *(struct entrant *const *)left, *b = *(struct entrant *const *)right;
    if (is_second_hand(a->delay) != is_second_hand(b->delay))
        return is_second_hand(a->delay) ? 1 : -1;
    int64_t a_ns = span_length(a->delay->span), b_ns = span_length(b->delay->span);
    return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns) : (a > b) - (a < b);
}

// The position of the first entrant whose middle is at or after `time_ns`.
static guint seek(const GArray *entrants, int64_t time_ns)
{
    return (guint)TIMES_SEEK((const struct entrant *)entrants->data, entrants->len, time_ns);
}

// Those that lie mostly in `span` and that no spike has taken, longest first.
static GPtrArray *free_within(const struct search *search, struct span span)
{
    GPtrArray *within = g_ptr_array_new();
    guint end = seek(search->entrants, span.end_ns);
    for (guint i = seek(search->entrants, span.start_ns); i < end; i++)
        if (!g_array_index(search->entrants, struct entrant, i).is_taken)
            g_ptr_array_add(within, &g_array_index(search->entrants, struct entrant, i));
    g_ptr_array_sort(within, compare_precedence);
    return within;
}

static bool fills(struct span part, struct span whole, double share)
{
    return (double)span_length(span_clip(part, whole)) >= share * (double)span_length(whole);
}

// Whether others were let go together with it, as from a lock.
static bool is_in_a_pile(const struct search *search, const struct delay *delay)
{
    int64_t slack_ns = (int64_t)((1 - COINCIDENT_SHARE) * (double)span_length(delay->span));
    guint end = seek(search->entrants, delay->span.end_ns), count = 0;
    for (guint i = seek(search->entrants, delay->span.start_ns); i < end && count < PILE_LEAST;
         i++) {
        const struct delay *other = g_array_index(search->entrants, struct entrant, i).delay;
        count += other->shown_by == SPIKE_REQUESTS && other->asked != ASKED_PERHAPS &&
                 ABS(other->span.end_ns - delay->span.end_ns) <= slack_ns;
    }
    return count >= PILE_LEAST;
}

static bool request_is_spike(const struct search *search, struct entrant *entrant)
{
    const struct delay *delay = entrant->delay;
    int64_t half_ns = span_length(delay->span) / 2;
    if (delay_is_queued(delay))
        return true;
    bool is_unasked = delay->asked == ASKED_HARDLY ||
                      (delay->asked == ASKED_UNLESS_PILED && is_in_a_pile(search, delay));
    // There may be thousands of long polls, whose paths are long and tell nothing.
    if (!delay_may_be_explained(delay))
        return is_unasked;
    const struct blame *blame = examine(search, entrant);
    return blame->own.kind != HOLD_CLIENT && (is_unasked || blame->engaged_ns > half_ns);
}

static bool requests_kept_coming(struct analysis *analysis, struct span span)
{
    const struct requests *requests = requests_of(analysis);
    return (double)requests->latency.count * (double)span_length(span) >=
           (double)spans_length(requests->covered);
}

static bool turn_is_spike(const struct search *search, struct entrant *entrant)
{
    const struct delay *delay = entrant->delay;
    const struct blame *blame = examine(search, entrant);
    enum hold_kind kind = blame->own.kind;
    // With no request waiting, a thread that waits on a socket is delivering a reply.
    if (kind == HOLD_CLIENT || (delay->was_watched && (kind == HOLD_PEER || kind == HOLD_UNKNOWN)))
        return false;
    // So is one that waits between the pieces of a stream.
    if (delay->was_watched && !hold_is_work(&blame->own) &&
        thread_may_stream(search->analysis, delay->thread_id))
        return false;
    // A long run may be many turns, and it was if requests kept coming and none waited.
    bool is_run = kind == HOLD_CODE || kind == HOLD_CPU || delay->evidence == EVIDENCE_SAMPLED;
    if (delay->was_watched && is_run && requests_kept_coming(search->analysis, delay->span))
        return false;
    // Workers that all compute may as well be a batch job's.
    return !delay->is_of_worker ||
           (blame->crew > 0 &&
            (kind != HOLD_CODE || habit_of(search->analysis, delay->thread_id)->is_paced));
}

static bool makes_a_spike(const struct search *search, struct entrant *entrant)
{
    switch (entrant->delay->shown_by) {
    case SPIKE_REQUESTS:
        return request_is_spike(search, entrant);
    case SPIKE_TURNS:
        return turn_is_spike(search, entrant);
    default:
        return true;
    }
}

// Whether a wait was for another thread than the spike's longest, and ended well before that did,
// by the measure of either.
static bool stands_apart(const struct delay *delay, const struct delay *longest)
{
    int64_t early_ns = longest->span.end_ns - delay->span.end_ns;
    return delay->thread_id != longest->thread_id && !delay->goes_on &&
           (early_ns > span_length(delay->span) ||
            (double)early_ns > (1 - COINCIDENT_SHARE) * (double)span_length(longest->span));
}

// Those who wait for a lock share a stall with its holder, and not with all who run the same code.
static bool share_a_stall(const struct recording *recording, const struct blame *a,
                          const struct blame *b)
{
    return blame_root(a)->thread_id == blame_root(b)->thread_id
               ? blames_agree(recording, a, b)
               : blames_read_alike(recording, a, b);
}

// Whether `other`, which lies in the spike, is part of it. If it tells more of the cause than
// `*best`, it takes that place: those who waited for a lock show more than its holder does.
static bool joins(const struct search *search, const struct delay *longest, struct entrant *other,
                  struct entrant **best)
{
    const struct blame *ours = examine(search, *best), *theirs = examine(search, other);
    struct span spike = longest->span;
    bool coincides = fills(other->delay->span, spike, COINCIDENT_SHARE);
    bool is_shared = share_a_stall(search->analysis->recording, ours, theirs);
    if (theirs->own.kind == HOLD_UNKNOWN)
        return is_shared || !stands_apart(other->delay, longest);
    if (ours->own.kind == HOLD_UNKNOWN) {
        *best = coincides ? other : *best;
        return coincides;
    }
    if (!is_shared)
        return coincides;
    unsigned crew = MAX(ours->crew, theirs->crew);
    if (theirs->holder.thread_id && !ours->holder.thread_id &&
        fills(other->delay->span, spike, 0.5))
        *best = other;
    (*best)->blame->crew = crew;
    return true;
}

// `rank` is its place among the spike's waits, longest first.
static bool is_member(const struct search *search, const struct entrant *lead,
                      struct entrant *other, guint rank, struct entrant **best)
{
    const struct delay *delay = other->delay;
    if (delay->shown_by == SPIKE_REQUESTS && !fills(lead->delay->span, delay->span, 0.5))
        return false;
    bool is_apart = stands_apart(delay, lead->delay);
    if (other == lead || !delay->stands_out)
        return !is_apart;
    bool is_cause_known = examine(search, *best)->own.kind != HOLD_UNKNOWN;
    if (!delay_may_be_explained(delay))
        return !is_apart || !is_cause_known;
    return (rank >= MOST_EXAMINED && is_cause_known && !is_apart) ||
           joins(search, lead->delay, other, best);
}

// Gives the spike the waits that are part of it, and leaves only those in `within`. Returns the one
// that tells its cause best.
static struct entrant *take_members(const struct search *search, struct entrant *lead,
                                    GPtrArray *within)
{
    struct entrant *best = lead;
    guint count = 0;
    for (guint i = 0; i < within->len; i++) {
        struct entrant *other = within->pdata[i];
        if (!is_member(search, lead, other, i, &best))
            continue;
        other->is_taken = true;
        within->pdata[count++] = other;
    }
    g_ptr_array_set_size(within, (gint)count);
    return best;
}

// Those of the members' threads that were held up as `blame` says. It reads one path for each.
static GArray *threads_held(const struct search *search, const GPtrArray *members,
                            const struct blame *blame)
{
    g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL), held = g_hash_table_new(NULL, NULL);
    GArray *threads = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < members->len; i++) {
        struct entrant *member = members->pdata[i];
        const struct delay *delay = member->delay;
        if (delay->stands_out && delay_may_be_explained(delay) &&
            g_hash_table_add(read, GUINT_TO_POINTER(delay->thread_id)))
            examine(search, member);
        const struct hold *own = member->blame ? &member->blame->own : NULL;
        if (own && own->thread_id && own->kind == blame->own.kind &&
            blames_agree(search->analysis->recording, member->blame, blame) &&
            g_hash_table_add(held, GUINT_TO_POINTER(own->thread_id)))
            g_array_append_val(threads, own->thread_id);
    }
    return threads;
}

static void add_spike(const struct search *search, struct entrant *lead)
{
    const struct delay *longest = lead->delay;
    struct spike spike = {longest->span.start_ns, longest->span.end_ns, longest->shown_by,
                          .began_before = longest->began_before, .goes_on = longest->goes_on};
    g_autoptr(GPtrArray) members = free_within(search, longest->span);
    struct entrant *best = take_members(search, lead, members);
    for (guint i = 0; i < members->len; i++) {
        const struct delay *delay = ((const struct entrant *)members->pdata[i])->delay;
        spike.requests += delay->shown_by == SPIKE_REQUESTS;
        spike.waiting_ns += delay->shown_by == SPIKE_REQUESTS ? span_length(delay->span) : 0;
    }
    if (spike.requests > 0 && spike.evidence == SPIKE_TURNS)
        spike.evidence = SPIKE_REQUESTS;
    if (spike.requests == 0) {
        spike.requests = longest->was_watched ? 0 : NONE;
        spike.waiting_ns = span_length(longest->span);
    }
    spike.process_id = best->delay->process_id;
    spike.thread_id = best->delay->thread_id;
    spike.dated_by = longest->evidence;
    const struct blame blame = blame_of_spike(search->analysis, best->delay, examine(search, best));
    spike.blame = g_memdup2(&blame, sizeof blame);
    spike.threads = threads_held(search, members, spike.blame);
    spike.path = delay_path(search->analysis, best->delay, longest->span);
    spike.cause = phrase_of_blame(search->analysis, spike.blame);
    spike.stack_id = phrase_stack(search->analysis, blame_root(spike.blame));
    search->spikes->evidence = MAX(search->spikes->evidence, longest->evidence);
    g_array_append_val(search->spikes->list, spike);
    g_array_append_val(search->spikes->spans, longest->span);
}

static void find_all(const struct search *search)
{
    g_autoptr(GPtrArray) order = free_within(search, SPAN_ALL);
    g_autoptr(GArray) felt = NULL;
    for (guint i = 0; i < order->len; i++) {
        struct entrant *entrant = order->pdata[i];
        const struct delay *delay = entrant->delay;
        if (is_second_hand(delay) && !felt)
            spans_unite(felt = g_array_copy(search->spikes->spans));
        if (!entrant->is_taken && delay->stands_out &&
            !(felt && ranges_overlap(felt, delay->span) > 0) && makes_a_spike(search, entrant))
            add_spike(search, entrant);
    }
}

static void spike_clear(void *element)
{
    struct spike *spike = element;
    path_free(spike->path);
    fact_unref(spike->cause);
    g_array_unref(spike->threads);
    g_free(spike->blame);
}

static void *spikes_run(struct analysis *analysis)
{
    const struct delays *delays = delays_of(analysis);
    struct spikes *spikes = g_new(struct spikes, 1);
    *spikes = (struct spikes){g_array_new(false, false, sizeof(struct spike)), spans_new(),
                              g_array_ref(delays->covered), EVIDENCE_EXACT, g_ptr_array_new()};
    g_array_set_clear_func(spikes->list, spike_clear);
    // A log's spikes are its pauses, so it misses as many of them.
    if (!analysis_is_live(analysis) && timeline_of(analysis)->pauses.covered->len > 0)
        spikes->evidence = timeline_of(analysis)->pauses.evidence;
    g_autoptr(GArray) entrants = g_array_new(false, false, sizeof(struct entrant));
    for (guint i = 0; i < delays->list->len; i++) {
        const struct delay *delay = &g_array_index(delays->list, struct delay, i);
        struct entrant entrant = {delay->span.start_ns + span_length(delay->span) / 2, delay};
        g_array_append_val(entrants, entrant);
    }
    g_array_sort(entrants, time_compare);
    find_all(&(struct search){analysis, entrants, spikes});
    for (guint i = 0; i < entrants->len; i++) {
        struct entrant *entrant = &g_array_index(entrants, struct entrant, i);
        if (!entrant->is_taken && entrant->delay->shown_by == SPIKE_REQUESTS)
            g_ptr_array_add(spikes->other_requests, (void *)entrant->delay);
        g_free(entrant->blame);
    }
    g_array_sort(spikes->list, time_compare);
    spans_unite(spikes->spans);
    return spikes;
}

static void spikes_free(void *result)
{
    struct spikes *spikes = result;
    g_array_unref(spikes->list);
    g_array_unref(spikes->spans);
    g_array_unref(spikes->covered);
    g_ptr_array_unref(spikes->other_requests);
    g_free(spikes);
}

const struct spikes *spikes_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {spikes_run, spikes_free};
    return analysis_result(analysis, &analyzer);
}

int spikes_compare_longest(const void *left, const void *right)
{
    int64_t a = span_length(spike_span(*(const struct spike *const *)left)),
            b = span_length(spike_span(*(const struct spike *const *)right));
    return (a < b) - (a > b);
}

GPtrArray *spikes_longest(struct analysis *analysis, size_t most)
{
    const GArray *list = spikes_of(analysis)->list;
    GPtrArray *longest = g_ptr_array_sized_new(list->len);
    for (guint i = 0; i < list->len; i++)
        g_ptr_array_add(longest, &g_array_index(list, struct spike, i));
    g_ptr_array_sort(longest, spikes_compare_longest);
    g_ptr_array_set_size(longest, (gint)MIN(most, longest->len));
    return longest;
}
