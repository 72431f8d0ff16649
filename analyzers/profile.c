#include "analyzers/profile.h"

#include "analyzers/timeline/timeline.h"

// By event id: whether its samples make up the profile. Sets `in_ns`.
static bool *choose_events(const struct analysis *analysis, bool *in_ns)
{
    const struct recording *recording = analysis->recording;
    bool *chosen = g_memdup2(analysis->index->clock_events, recording->event_count * sizeof(bool));
    *in_ns = false;
    for (size_t id = 0; id < recording->process_count; id++)
        *in_ns |= analysis->index->processes[id].sampled_ns > 0;
    if (*in_ns)
        return chosen;

    g_autofree int64_t *counts = g_new0(int64_t, recording->event_count);
    uint32_t most = 0;
    bool live = analysis_is_live(analysis);
    for (size_t i = 0; i < recording->sample_count; i++) {
        uint32_t id = recording->samples[i].event_id;
        enum event_kind kind = recording->events[id].kind;
        bool tells = kind == EVENT_CLOCK || !live;
        if (tells && kind != EVENT_SWITCH && kind != EVENT_ASLEEP && ++counts[id] > counts[most])
            most = id;
    }
    // The cores of a hybrid CPU each have a clock event.
    for (size_t id = 1; id < recording->event_count; id++)
        chosen[id] = id == most || (recording->events[id].kind == EVENT_CLOCK &&
                                    recording->events[most].kind == EVENT_CLOCK);
    *in_ns = most == 0;
    return chosen;
}

static void *cpu_profile_run(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    struct cpu_profile *profile = g_new0(struct cpu_profile, 1);
    const bool *chosen = profile->events = choose_events(analysis, &profile->in_ns);
    g_autofree bool *admitted = g_new(bool, recording->thread_count);
    for (size_t id = 0; id < recording->thread_count; id++)
        admitted[id] = analysis_admits(analysis, recording->threads[id].process_id);

    bool live = analysis_is_live(analysis);
    g_autofree struct {
        int64_t weight, samples;
    } *sums = g_malloc0_n(recording->stack_count, sizeof *sums);
    for (size_t i = 0; i < recording->sample_count; i++) {
        const struct sample *sample = &recording->samples[i];
        if (admitted[sample->thread_id] && (chosen[sample->event_id] || !live)) {
            sums[sample->stack_id].weight += chosen[sample->event_id] ? sample->weight : 0;
            sums[sample->stack_id].samples++;
        }
    }

    profile->stacks = tally_new();
    for (uint32_t id = 0; id < recording->stack_count; id++) {
        if (sums[id].weight > 0)
            tally_add(profile->stacks, id, sums[id].weight);
        profile->samples += sums[id].samples;
        profile->cut += recording->stacks[id].mark == STACK_CUT ? sums[id].samples : 0;
        profile->guessed += recording->stacks[id].mark == STACK_GUESSED ? sums[id].samples : 0;
    }
    return profile;
}

static void cpu_profile_free(void *result)
{
    struct cpu_profile *profile = result;
    tally_free(profile->stacks);
    g_free(profile->events);
    g_free(profile);
}

const struct cpu_profile *cpu_profile_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {cpu_profile_run, cpu_profile_free};
    return analysis_result(analysis, &analyzer);
}

// A poll catches a short sleep only by luck, and the luck depends on nothing but its length. So a
// thread's short sleeps that have no stack are shared among those of like length that have one.
// Those that are known only as totals are a class of their own.
static void add_sleeps_of_lane(const struct recording *recording, const struct lane *lane,
                               struct tally *stacks)
{
    enum { SHORT_BITS = 25 }; // under 34 ms
    struct {
        struct tally *caught;
        int64_t missed_ns;
    } octaves[SHORT_BITS + 1] = {0};

    for (guint i = 0; i < lane->segments->len; i++) {
        const struct segment *segment = &g_array_index(lane->segments, struct segment, i);
        if (segment->activity != ACTIVITY_ASLEEP || segment->kind == KIND_FROZEN)
            continue;
        int64_t length_ns = span_length(segment_span(segment));
        uint32_t stack_id = stack_in_user_space(recording, segment->stack_id);
        guint bits = segment->estimated ? 0 : g_bit_storage((gulong)length_ns);
        if (bits <= SHORT_BITS && !stack_id) {
            octaves[bits].missed_ns += length_ns;
            continue;
        }
        tally_add(stacks, stack_id, length_ns);
        if (bits <= SHORT_BITS) {
            octaves[bits].caught = octaves[bits].caught ? octaves[bits].caught : tally_new();
            tally_add(octaves[bits].caught, stack_id, segment->estimated ? length_ns : 1);
        }
    }

    for (size_t bits = 0; bits <= SHORT_BITS; bits++) {
        g_autoptr(Tally) caught = octaves[bits].caught;
        if (caught)
            tally_spread(stacks, caught, octaves[bits].missed_ns);
        else if (octaves[bits].missed_ns)
            tally_add(stacks, 0, octaves[bits].missed_ns);
    }
}

struct tally *profile_sleeps(struct analysis *analysis)
{
    if (!analysis_has(analysis, SOURCE_SWITCHES) && !analysis_has(analysis, SOURCE_LONG_WAITS) &&
        !analysis_has(analysis, SOURCE_SWITCH_STACKS))
        return NULL;
    struct tally *stacks = tally_new();
    const struct timeline *timeline = timeline_of(analysis);
    for (size_t i = 0; i < timeline->lane_count; i++)
        add_sleeps_of_lane(analysis->recording, &timeline->lanes[i], stacks);
    return stacks;
}
