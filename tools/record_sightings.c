#include "tools/record_sightings.h"

#include "tools/record_suspects.h"

#define REMINDER_RATIO 8
// What goes on is seen again and again. If not for this long, then its source has ended.
#define OUT_OF_SIGHT_NS (2 * NS_PER_S)

struct known {
    struct span span;
    bool is_open;
    int64_t told_ns; // its length when it was last told; 0 if it never was
    bool is_found;   // in the update in hand
};

struct sightings {
    GArray *known;      // struct known: those that touch the last range
    int64_t settled_ns; // by the last update
    int64_t due_ns, open_since_ns;
};

struct sightings *sightings_new(void)
{
    struct sightings *sightings = g_new(struct sightings, 1);
    *sightings = (struct sightings){g_array_new(false, false, sizeof(struct known)), INT64_MIN,
                                    INT64_MAX, INT64_MAX};
    return sightings;
}

void sightings_free(struct sightings *sightings)
{
    if (!sightings)
        return;
    g_array_unref(sightings->known);
    g_free(sightings);
}

// Two analyses may bound a spike a little differently, and the later sees more of an open one.
static bool is_same(const struct known *known, struct span span, struct span range)
{
    if (known->is_open)
        range.end_ns = known->span.end_ns;
    struct span before = span_clip(known->span, range), now = span_clip(span, range);
    return 2 * span_length(span_clip(before, now)) > MAX(span_length(before), span_length(now));
}

// The first `count` are from earlier updates. Returns NULL for a spike that was not known.
static struct known *find(const struct sightings *sightings, guint count, struct span span,
                          struct span range)
{
    struct known *around = NULL;
    for (guint i = 0; i < count; i++) {
        struct known *known = &g_array_index(sightings->known, struct known, i);
        if (!known->is_found && is_same(known, span, range))
            return known;
        // An old spike may since have been divided otherwise.
        if (!known->is_open && span.end_ns <= sightings->settled_ns &&
            2 * span_length(span_clip(known->span, span)) > span_length(span))
            around = known;
    }
    return around;
}

static void leave_open(struct sightings *sightings, const struct known *known, int64_t due_ns)
{
    sightings->due_ns = MIN(sightings->due_ns, due_ns);
    sightings->open_since_ns = MIN(sightings->open_since_ns, known->span.start_ns);
}

static void follow(struct sightings *sightings, struct known *known, const struct spike *spike,
                   int64_t now_ns, bool is_last, GArray *news)
{
    known->span = (struct span){MIN(known->span.start_ns, spike->start_ns), spike->end_ns};
    struct sighting sighting = {known->span, spike->goes_on ? SIGHTING_LOST : SIGHTING_ENDED,
                                spike};
    int64_t settles_ns = spike->end_ns + (spike->goes_on ? OUT_OF_SIGHT_NS : SETTLE_NS);
    if (is_last || settles_ns <= now_ns) {
        known->is_open = false;
        g_array_append_val(news, sighting);
        return;
    }
    if (!spike->goes_on) {
        leave_open(sightings, known, settles_ns);
        return;
    }
    if (now_ns - known->span.start_ns >= MAX(HANG_NS, REMINDER_RATIO * known->told_ns)) {
        known->told_ns = now_ns - known->span.start_ns;
        sighting.state = SIGHTING_GOES_ON;
        g_array_append_val(news, sighting);
    }
    leave_open(sightings, known,
               known->span.start_ns + MAX(HANG_NS, REMINDER_RATIO * known->told_ns));
}

GArray *sightings_update(struct sightings *sightings, const GArray *spikes, struct span range,
                         bool is_last)
{
    GArray *news = g_array_new(false, false, sizeof(struct sighting)), *all = sightings->known;
    sightings->due_ns = sightings->open_since_ns = INT64_MAX;
    for (guint i = 0, earlier = all->len; i < spikes->len; i++) {
        const struct spike *spike = &g_array_index(spikes, struct spike, i);
        struct known *known = find(sightings, earlier, spike_span(spike), range);
        if (!known) {
            g_array_append_vals(all, &(struct known){spike_span(spike), .is_open = true}, 1);
            known = &g_array_index(all, struct known, all->len - 1);
        }
        known->is_found = true;
        if (known->is_open)
            follow(sightings, known, spike, range.end_ns, is_last, news);
    }
    for (guint i = all->len; i-- > 0;) {
        struct known *known = &g_array_index(all, struct known, i);
        bool is_lost = known->is_open && !known->is_found;
        if (is_lost && known->told_ns)
            g_array_append_vals(news, &(struct sighting){known->span, SIGHTING_LOST}, 1);
        known->is_found = false;
        if (is_lost || (!known->is_open && known->span.end_ns < range.start_ns))
            g_array_remove_index(all, i);
    }
    sightings->settled_ns = range.end_ns - SETTLE_NS;
    g_array_sort(news, time_compare);
    return news;
}

int64_t sightings_due_ns(const struct sightings *sightings)
{
    return sightings->due_ns;
}

int64_t sightings_open_since_ns(const struct sightings *sightings)
{
    return sightings->open_since_ns;
}
