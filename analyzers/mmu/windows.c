#include "analyzers/mmu/windows.h"

static GArray *choose_windows(struct analysis *analysis)
{
    GArray *windows = g_array_new(false, false, sizeof(int64_t));
    if (analysis->options.window_count > 0)
        return g_array_append_vals(windows, analysis->options.windows_ns,
                                   analysis->options.window_count);
    int64_t length_ns = span_length(timeline_of(analysis)->span);
    static const int factors[] = {1, 2, 5};
    for (int64_t power_ns = 100 * NS_PER_US; power_ns < INT64_MAX / 100; power_ns *= 10)
        for (size_t i = 0; i < G_N_ELEMENTS(factors); i++)
            if (power_ns * factors[i] <= length_ns || windows->len == 0)
                g_array_append_vals(windows, &(int64_t){power_ns * factors[i]}, 1);
    return windows;
}

static GArray *measure(const struct analysis *analysis, const struct curve *curve,
                       const GArray *windows)
{
    GArray *all = g_array_new(false, false, sizeof(struct measured));
    for (guint i = 0; i < windows->len; i++) {
        int64_t window_ns = g_array_index(windows, int64_t, i);
        struct measured measured = {window_ns, curve_measure(curve, SPAN_ALL, window_ns)};
        const struct mmu *mmu = &measured.point.mmu;
        // The user's own window is shortened to fit, and says so; ours would only mislead.
        if (mmu->worst_count > 0 && (analysis->options.window_count > 0 || i == 0 ||
                                     span_length(mmu->worst[0].span) >= window_ns - window_ns / 10))
            g_array_append_val(all, measured);
    }
    return all;
}

// An array for each curve.
static void *windows_run(struct analysis *analysis)
{
    g_autoptr(GArray) windows = choose_windows(analysis);
    GArray **all = g_new0(GArray *, CURVE_COUNT);
    for (enum curve_id id = 0; id < CURVE_COUNT; id++) {
        const struct curve *curve = curve_of(analysis, id);
        if (curve && all[CURVE_STW] && curve->kinds == KIND_BIT(KIND_STW))
            all[id] = g_array_ref(all[CURVE_STW]);
        else if (curve)
            all[id] = measure(analysis, curve, windows);
    }
    return all;
}

static void windows_free(void *result)
{
    GArray **all = result;
    for (enum curve_id id = 0; id < CURVE_COUNT; id++)
        g_clear_pointer(&all[id], g_array_unref);
    g_free(all);
}

const GArray *windows_of(struct analysis *analysis, enum curve_id id)
{
    static const struct analyzer analyzer = {windows_run, windows_free};
    return ((GArray *const *)analysis_result(analysis, &analyzer))[id];
}
