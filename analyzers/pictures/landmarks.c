#include "analyzers/pictures/landmarks.h"

#include "analyzers/memory/memory.h"
#include "analyzers/mmu/windows.h"
#include "analyzers/pauses/pauses.h"
#include "analyzers/phases/phases.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/verdict.h"

// Of each list, however long --top lets it be.
enum { MOST_ENTRIES = 32 };
// A reader looks at this much of a spike's surroundings, however short it is.
#define LEAST_SPIKE_NS (50 * NS_PER_MS)

static size_t entries(const struct analysis *analysis, const GArray *list)
{
    return MIN(analysis_top(analysis, list->len), MOST_ENTRIES);
}

static void add(GArray *landmarks, struct span span)
{
    if (span_length(span) > 0)
        g_array_append_val(landmarks, span);
}

static void add_windows(GArray *landmarks, const GArray *windows)
{
    for (guint i = 0; windows && i < MIN(windows->len, MOST_ENTRIES); i++) {
        const struct mmu *mmu = &g_array_index(windows, struct measured, i).point.mmu;
        for (size_t j = 0; j < mmu->worst_count && mmu->worst[j].utilization < 1; j++)
            add(landmarks, mmu->worst[j].span);
    }
}

static void add_spikes(GArray *landmarks, struct analysis *whole)
{
    g_autoptr(GPtrArray) spikes = spikes_longest(whole, LANDMARK_SPIKES);
    for (guint i = 0; i < spikes->len; i++) {
        struct span span = spike_span(spikes->pdata[i]);
        int64_t margin_ns = MAX(0, LEAST_SPIKE_NS - span_length(span)) / 2;
        add(landmarks, (struct span){span.start_ns - margin_ns, span.end_ns + margin_ns});
    }
}

GArray *landmarks_find(struct analysis *leader)
{
    GArray *landmarks = spans_new();
    const GArray *findings = verdict_of(leader->service)->list;
    for (size_t i = 0; i < entries(leader, findings); i++)
        add(landmarks, g_array_index(findings, struct finding, i).worst);
    struct analysis *whole = leader->options.pid == NONE ? leader->service->subject : leader;
    add_spikes(landmarks, whole);
    const struct pause_summary *pauses = pause_summary_of(leader);
    for (size_t i = 0; pauses && i < entries(leader, pauses->longest); i++)
        add(landmarks, stop_span(g_array_index(pauses->longest, const struct stop *, i)));
    for (enum curve_id id = 0; id < CURVE_COUNT; id++)
        add_windows(landmarks, windows_of(leader, id));
    const GArray *episodes = memory_of(whole)->episodes;
    for (size_t i = 0; i < entries(leader, episodes); i++)
        add(landmarks, g_array_index(episodes, struct memory_episode, i).span);
    const struct phases *phases = phases_of(whole);
    for (size_t i = 0; phases && i < MIN(phases->list->len, MOST_ENTRIES); i++)
        add(landmarks, g_array_index(phases->list, struct phase, i).span);
    return landmarks;
}
