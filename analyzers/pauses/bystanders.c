#include "analyzers/pauses/bystanders.h"

#include "analyzers/ranges.h"
#include "analyzers/tally.h"
#include "analyzers/thresholds.h"

// This many samples of a thread settle where it spends its time as well as all of them would.
enum { ENOUGH_SAMPLES = 20000 };

struct bystanders {
    const struct row_index *index;
    const struct timeline *timeline;
    uint32_t *sites;       // by stack id: its site plus one, or 0 until asked for
    struct tally **habits; // by thread id, or NULL until asked for: see weigh_sites
    double inside_share;   // of the time in which pauses were watched, that in them
};

struct bystanders *bystanders_new(struct analysis *analysis)
{
    const struct timeline *timeline = timeline_of(analysis);
    int64_t stopped_ns = spans_length(timeline->stopped);
    struct bystanders *bystanders = g_new(struct bystanders, 1);
    *bystanders = (struct bystanders){
        .index = analysis->index,
        .timeline = timeline,
        .sites = g_new0(uint32_t, analysis->recording->stack_count),
        .habits = g_new0(struct tally *, analysis->recording->thread_count),
        .inside_share =
            (double)stopped_ns / MAX(spans_length(timeline->pauses.covered), stopped_ns + 1),
    };
    return bystanders;
}

void bystanders_free(struct bystanders *bystanders)
{
    if (!bystanders)
        return;
    for (size_t i = 0; i < bystanders->timeline->lane_count; i++)
        tally_free(bystanders->habits[bystanders->timeline->lanes[i].thread_id]);
    g_free(bystanders->habits);
    g_free(bystanders->sites);
    g_free(bystanders);
}

static uint32_t site_of(struct bystanders *bystanders, uint32_t stack_id)
{
    if (!bystanders->sites[stack_id])
        bystanders->sites[stack_id] = stack_site(bystanders->index->recording, stack_id) + 1;
    return bystanders->sites[stack_id] - 1;
}

// By site: positive where the thread is there often enough outside pauses, for how often it is
// there inside them.
static struct tally *weigh_sites(struct bystanders *bystanders, uint32_t thread_id)
{
    const struct recording *recording = bystanders->index->recording;
    const struct timeline *timeline = bystanders->timeline;
    struct rows samples = bystanders->index->threads[thread_id].clock_samples;
    struct tally *sites = tally_new();
    for (size_t i = 0; i < samples.count; i += samples.count / ENOUGH_SAMPLES + 1) {
        const struct sample *sample = &recording->samples[samples.at[i]];
        uint32_t site = site_of(bystanders, sample->stack_id);
        double least = symbol_is_own(recording, site) ? BYSTANDER_OWN_RATIO : BYSTANDER_RATIO;
        double weight = 1e6 * bystanders->inside_share;
        if (ranges_contain(timeline->stopped, sample->time_ns))
            weight = -1e6 * least * (1 - bystanders->inside_share);
        else if (!ranges_contain(timeline->pauses.covered, sample->time_ns))
            continue;
        tally_add(sites, site, (int64_t)weight);
    }
    return sites;
}

bool bystanders_include(struct bystanders *bystanders, const struct stop *stop,
                        const struct sample *sample)
{
    if (sample->thread_id == stop->thread_id)
        return false;
    struct tally **habits = &bystanders->habits[sample->thread_id];
    if (!*habits)
        *habits = weigh_sites(bystanders, sample->thread_id);
    return tally_get(*habits, site_of(bystanders, sample->stack_id)) > 0;
}
