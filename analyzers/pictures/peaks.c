#include "analyzers/pictures/peaks.h"

#include "analyzers/pictures/focus.h"

static void join(struct peak *peak, const struct stop *stop)
{
    peak->count++;
    peak->hull.end_ns = MAX(peak->hull.end_ns, stop->end_ns);
    if (span_length(stop_span(stop)) > span_length(stop_span(peak->stop)))
        peak->stop = stop;
}

// `apart` has a peak for each pause.
static GArray *join_peaks(const GArray *apart, const GArray *landmarks, size_t limit)
{
    const struct peak *all = (const struct peak *)apart->data;
    g_autoptr(GArray) spans = spans_new();
    for (size_t i = 0; i < apart->len; i++)
        g_array_append_val(spans, all[i].hull);
    // Each pause in the focus may also cut a slice in two.
    g_autoptr(GArray) focus = focus_choose(landmarks, spans, limit / 4);
    int64_t first_ns = all[0].hull.start_ns;
    int64_t slice_ns =
        (all[apart->len - 1].hull.start_ns - first_ns) / (int64_t)MAX(limit / 2, 1) + 1;

    GArray *peaks = g_array_new(false, false, sizeof(struct peak));
    int64_t open_slice = NONE;
    for (size_t i = 0; i < apart->len; i++) {
        bool alone = focus_find(focus, all[i].hull) < focus->len;
        int64_t slice = alone ? NONE : (all[i].hull.start_ns - first_ns) / slice_ns;
        if (alone || slice != open_slice)
            g_array_append_val(peaks, all[i]);
        else
            join(&g_array_index(peaks, struct peak, peaks->len - 1), all[i].stop);
        open_slice = slice;
    }
    return peaks;
}

GArray *peaks_find(const GArray *stops, struct span span, const GArray *landmarks, size_t limit)
{
    g_autoptr(GArray) apart = g_array_new(false, false, sizeof(struct peak));
    for (size_t i = 0; i < stops->len; i++) {
        const struct stop *stop = &g_array_index(stops, struct stop, i);
        if (stop->end_ns >= span.start_ns && stop->start_ns < span.end_ns)
            g_array_append_vals(apart, &(struct peak){stop, 1, stop_span(stop)}, 1);
    }
    return apart->len <= limit ? g_steal_pointer(&apart) : join_peaks(apart, landmarks, limit);
}

size_t peaks_share(struct analysis *process, struct analysis *subject, size_t limit)
{
    return limit * timeline_of(process)->stops->len / MAX(timeline_of(subject)->stops->len, 1) + 1;
}
