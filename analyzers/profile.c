#include "analyzers/profile.h"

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

// The innermost caller of a stack's leaf that is the program's own; failing that, its direct one.
static uint32_t caller_in(const struct recording *recording, const GArray *symbols)
{
    const uint32_t *ids = (const uint32_t *)symbols->data;
    uint32_t direct = 0;
    for (guint i = 1; i < symbols->len; i++) {
        uint32_t caller = recording->symbols[ids[i]].canonical;
        if (caller == recording->symbols[ids[0]].canonical)
            continue;
        if (symbol_is_own(recording, ids[i]))
            return caller;
        direct = direct ? direct : caller;
    }
    return direct;
}

GHashTable *profile_callers(const struct cpu_profile *profile, const struct recording *recording)
{
    GHashTable *callers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)tally_free);
    g_autoptr(GArray) stacks = tally_shares(profile->stacks);
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < stacks->len; i++) {
        struct share share = g_array_index(stacks, struct share, i);
        recording_stack_symbols(recording, share.id, symbols);
        uint32_t caller = caller_in(recording, symbols);
        if (!caller)
            continue;
        void *leaf = GUINT_TO_POINTER(stack_leaf(recording, share.id));
        struct tally *tally = g_hash_table_lookup(callers, leaf);
        if (!tally)
            g_hash_table_insert(callers, leaf, tally = tally_new());
        tally_add(tally, caller, share.ns);
    }
    return callers;
}
