// Waiting that never lets up raises the median, and makes no spike. So if enough requests are slow
// outside spikes, the paths of a sample of them are read. It is a finding if most wait for a lock,
// or lie unread behind a blocked thread.
#include "analyzers/spikes/steady.h"

#include "analyzers/spikes/requests.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/spikes/tellers.h"
#include "analyzers/thresholds.h"

enum { SAMPLE_SIZE = 100 };

// What a request spends on its own work and its own calls is its usual cost. So is its place in the
// queue of a thread that is only short of time. A cause that is in doubt is made unknown.
static bool waits_for_others(const struct delay *delay, struct blame *blame)
{
    enum hold_kind kind = blame->own.kind;
    // Threads that pass a lock on also take each other's CPUs, so that no one cause has half.
    if (blame->contended_id && (kind == HOLD_UNKNOWN || kind == HOLD_CODE || kind == HOLD_CPU)) {
        *blame = (struct blame){
            {HOLD_UNKNOWN, .thread_id = delay->thread_id, .stack_id = blame->contended_id}};
        return true;
    }
    return kind == HOLD_LOCK || kind == HOLD_KERNEL_LOCK ||
           (delay_is_queued(delay) && kind > HOLD_CODE && kind < HOLD_CPU);
}

static int64_t count_outside_spikes(struct analysis *analysis)
{
    const GArray *spikes = spikes_of(analysis)->list;
    int64_t count =
        requests_count_slower(analysis->recording, analysis->recording->range, STEADY_LEAST_NS);
    for (guint i = 0; i < spikes->len; i++)
        count -= MAX(g_array_index(spikes, struct spike, i).requests, 0);
    return count;
}

// The one that most of the others agree with.
static const struct blame *commonest(const struct recording *recording, const GArray *blames)
{
    const struct blame *all = (const struct blame *)blames->data, *best = all;
    guint most = 0;
    for (guint i = 0; i < blames->len; i++) {
        guint count = 0;
        for (guint n = 0; n < blames->len; n++)
            count +=
                blame_root(&all[i])->kind == blame_root(&all[n])->kind &&
                blames_agree(recording, &all[i], &all[n]) &&
                (all[i].own.kind != HOLD_UNKNOWN || all[i].own.stack_id == all[n].own.stack_id);
        best = count > most ? &all[i] : best;
        most = MAX(most, count);
    }
    return best;
}

bool steady_find(struct analysis *analysis, const struct findings *verdict, struct steady *steady)
{
    const GPtrArray *others = spikes_of(analysis)->other_requests;
    g_autoptr(GPtrArray) slow = g_ptr_array_new();
    g_autoptr(GArray) spans = spans_new();
    for (guint i = 0; i < others->len; i++) {
        const struct delay *delay = others->pdata[i];
        if (!delay->stands_out && !delay->goes_on && span_length(delay->span) >= STEADY_LEAST_NS) {
            g_ptr_array_add(slow, (void *)delay);
            g_array_append_val(spans, delay->span);
        }
    }
    if (slow->len == 0)
        return false;
    spans_unite(spans);
    *steady = (struct steady){MAX(count_outside_spikes(analysis), slow->len),
                              .total_ns = spans_length(spans)};
    g_autoptr(GArray) blames = g_array_new(false, false, sizeof(struct blame));
    guint size = MIN(slow->len, SAMPLE_SIZE);
    for (guint i = 0; i < size; i++) {
        const struct delay *delay = slow->pdata[(size_t)i * slow->len / size];
        struct blame blame = blame_of(analysis, delay);
        struct finding *teller = teller_of(analysis, verdict, &blame, delay->span);
        int64_t stands_for_ns = (int64_t)((double)span_length(delay->span) * steady->count / size);
        if (teller) {
            teller->waiting_ns += stands_for_ns;
        } else if (waits_for_others(delay, &blame)) {
            g_array_append_val(blames, blame);
            steady->waiting_ns += stands_for_ns;
            if (span_length(delay->span) > span_length(steady->worst)) {
                steady->worst = delay->span;
                steady->process_id = delay->process_id;
            }
        }
    }
    if (2 * blames->len <= size || steady->count < STEADY_LEAST_COUNT ||
        steady->count < STEADY_LEAST_SHARE * requests_of(analysis)->latency.count)
        return false;
    steady->blame = *commonest(analysis->recording, blames);
    struct finding *teller =
        steady->blame.own.kind == HOLD_UNKNOWN
            ? teller_of_lock(analysis, verdict, &steady->blame.own, steady->worst)
            : NULL;
    if (teller)
        teller->waiting_ns += steady->waiting_ns;
    return !teller;
}
