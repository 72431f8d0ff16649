#include "analyzers/mmu/worst_window.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/ranges.h"
#include "analyzers/service.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/spikes/telling_frames.h"

#include <math.h>

static void add_takers(struct takers *takers, enum kind kind, const struct tally *symbols)
{
    g_autoptr(GArray) shares = tally_shares(symbols);
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        g_array_append_vals(takers->list, &(struct taker){kind, share.id, share.ns}, 1);
    }
    takers->kind_ns[kind] = tally_total(symbols);
}

// A straggler is known by the program's own function, and a pause's work by its innermost one.
static void add_pauses(struct takers *takers, struct analysis *analysis, struct span span)
{
    const struct attribution *attribution = attribution_of(analysis);
    g_autoptr(Tally) late = tally_new();
    for (guint i = 0; i < attribution->late->len; i++) {
        const struct late_stop *entry = &g_array_index(attribution->late, struct late_stop, i);
        if (span_length(span_clip(entry->stop->sync, span)) > 0)
            tally_add(late, entry->straggler.stack_id, 1);
    }
    g_autoptr(Tally) charges = tally_new();
    attribution_charge(attribution, SCOPE_PROCESS, span, charges);
    g_autoptr(GArray) shares = tally_shares(charges);
    g_autoptr(Tally) symbols = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        uint32_t id = share.id;
        if (!charge_name(id))
            id = (tally_get(late, id) ? stack_site : stack_leaf)(analysis->recording, id);
        tally_add(symbols, id, share.ns);
    }
    add_takers(takers, KIND_STW, symbols);
}

static void tally_lane(const struct curve *curve, const struct lane *lane, struct span span,
                       struct tally *stacks[KIND_COUNT])
{
    size_t next_pause = ranges_seek(lane->stopped, span.start_ns);
    for (size_t i = lane_seek(lane, span.start_ns); i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        struct span part = span_clip(segment_span(segment), span);
        if (segment->start_ns >= span.end_ns)
            break;
        if (!(segment->kinds & curve->kinds))
            continue;
        int64_t length_ns = span_length(part);
        if (curve->kinds & KIND_BIT(KIND_STW))
            length_ns -= ranges_overlap_in_turn(lane->stopped, &next_pause, part);
        tally_add(stacks[__builtin_ctz(segment->kinds & curve->kinds)], segment->stack_id,
                  length_ns);
    }
}

// Threads' time is not the window's, so `lost_ns` is divided in proportion to it.
static void add_stalls(struct takers *takers, struct analysis *analysis, const struct curve *curve,
                       const struct lane *only, struct span span, int64_t lost_ns)
{
    const struct timeline *timeline =
        timeline_of(curve->id == CURVE_EFFECTIVE ? analysis->pool : analysis);
    struct tally *stacks[KIND_COUNT];
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        stacks[kind] = tally_new();
    for (size_t i = 0; i < timeline->lane_count; i++)
        if ((!only || only == &timeline->lanes[i]) && timeline->lanes[i].kinds & curve->kinds)
            tally_lane(curve, &timeline->lanes[i], span, stacks);

    g_autoptr(Tally) weights = tally_new();
    g_autoptr(Tally) kinds = tally_new();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        tally_add(weights, kind, tally_total(stacks[kind]));
    tally_spread(kinds, weights, lost_ns);

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        g_autoptr(Tally) scaled = tally_new();
        tally_spread(scaled, stacks[kind], tally_get(kinds, kind));
        tally_free(stacks[kind]);
        g_autoptr(GArray) sites = tally_sites(scaled, analysis->recording);
        for (guint i = 0; i < sites->len; i++) {
            struct share site = g_array_index(sites, struct share, i);
            g_array_append_vals(takers->list, &(struct taker){kind, site.id, site.ns}, 1);
            takers->kind_ns[kind] += site.ns;
        }
    }
}

static enum kind kind_of_step(const struct path_step *step)
{
    if (step->end == PATH_END_PAUSE)
        return KIND_STW;
    if (step->state == PATH_UNATTRIBUTED || !step->kinds)
        return TAKER_UNKNOWN;
    return __builtin_ctz(step->kinds);
}

// By the paths of the spikes. Where two overlap, the earlier one speaks.
static void add_spikes(struct takers *takers, struct analysis *subject, struct span span)
{
    struct tally *symbols[TAKER_UNKNOWN + 1];
    for (size_t kind = 0; kind < G_N_ELEMENTS(symbols); kind++)
        symbols[kind] = tally_new();
    const GArray *spikes = spikes_of(subject)->list;
    for (guint i = 0; i < spikes->len; i++) {
        const struct spike *spike = &g_array_index(spikes, struct spike, i);
        if (span_length(span_clip(spike_span(spike), span)) == 0)
            continue;
        for (guint n = 0; n < spike->path->steps->len; n++) {
            const struct path_step *step = &g_array_index(spike->path->steps, struct path_step, n);
            int64_t ns = span_length(span_clip((struct span){step->start_ns, step->end_ns}, span));
            if (ns > 0)
                tally_add(symbols[kind_of_step(step)],
                          step->stack_id
                              ? stack_site(subject->recording, frames_of_step(subject, step))
                              : CHARGE_UNATTRIBUTED,
                          ns);
        }
        span.start_ns = spike->end_ns;
    }
    for (size_t kind = 0; kind < G_N_ELEMENTS(symbols); kind++) {
        add_takers(takers, kind, symbols[kind]);
        tally_free(symbols[kind]);
    }
}

static int compare_takers(gconstpointer left, gconstpointer right)
{
    const struct taker *a = left, *b = right;
    return (a->ns < b->ns) - (a->ns > b->ns);
}

struct takers worst_window_takers(struct analysis *analysis, const struct curve *curve,
                                  const struct lane *lane, struct window window)
{
    struct takers takers = {.list = g_array_new(false, false, sizeof(struct taker))};
    if (curve->kinds & KIND_BIT(KIND_STW))
        add_pauses(&takers, analysis, window.span);
    int64_t lost_ns = llround((1 - window.utilization) * span_length(window.span));
    if (curve->id == CURVE_SERVICE)
        add_spikes(&takers, analysis->service->subject, window.span);
    else if (!curve->only_stw && lost_ns > takers.kind_ns[KIND_STW])
        add_stalls(&takers, analysis, curve, lane, window.span, lost_ns - takers.kind_ns[KIND_STW]);
    g_array_sort(takers.list, compare_takers);
    return takers;
}

// Of the curve that falls lowest; an empty span if no window lost any time.
static struct window worst_of(struct analysis *analysis, unsigned curves, int64_t window_ns)
{
    struct window worst = {.utilization = 1};
    for (enum curve_id id = 0; id < CURVE_CUSTOM; id++) {
        if (!(curves >> id & 1) || !curve_of(analysis, id))
            continue;
        struct point point = curve_measure(curve_of(analysis, id), SPAN_ALL, window_ns);
        if (point.mmu.worst_count > 0 && point.mmu.worst[0].utilization < worst.utilization)
            worst = point.mmu.worst[0];
    }
    return worst;
}

struct window worst_window_to_mark(struct analysis *analysis, unsigned curves, int64_t window_ns)
{
    static const int64_t sizes_ms[] = {1000, 500, 200, 100, 50, 20, 10, 5, 2, 1};
    if (window_ns != NONE)
        return worst_of(analysis, curves, window_ns);
    struct window chosen = {.utilization = 1};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes_ms) && chosen.utilization > 0.5; i++) {
        if (3 * sizes_ms[i] * NS_PER_MS > span_length(timeline_of(analysis)->span))
            continue;
        struct window worst = worst_of(analysis, curves, sizes_ms[i] * NS_PER_MS);
        chosen = worst.utilization < 1 ? worst : chosen;
    }
    return chosen;
}
