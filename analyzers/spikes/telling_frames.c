#include "analyzers/spikes/telling_frames.h"

#include "analyzers/timeline/wait_frames.h"

// A function is common to some stacks if it is on this share of them.
#define COMMON_SHARE (2.0 / 3)
enum { COMPARED_FRAMES = 4 };

static uint32_t parent_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->stacks[stack_id].parent_id;
}

uint32_t frames_in_common(const struct recording *recording, const struct tally *stacks)
{
    g_autoptr(GArray) symbols = tally_symbols(stacks, recording), shares = tally_shares(stacks);
    g_autoptr(Tally) totals = tally_new(), common = tally_new(), called = tally_new();
    for (guint i = 0; i < symbols->len; i++) {
        const struct symbol_time *time = &g_array_index(symbols, struct symbol_time, i);
        tally_add(totals, time->symbol_id, time->symbol_id ? time->total_ns : 0);
    }
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        while (share.id && tally_get(totals, stack_function(recording, share.id)) <
                               COMMON_SHARE * tally_total(stacks))
            share.id = parent_of(recording, share.id);
        if (share.id)
            tally_add(common, share.id, share.ns);
        if (parent_of(recording, share.id))
            tally_add(called, share.id, share.ns);
    }
    // Stacks that are cut short, or of several threads, may have nothing in common.
    const struct tally *best = tally_total(called) ? called : tally_total(common) ? common : stacks;
    return tally_leader(best, recording).id;
}

// Returns how many there are. A stack with none of the program's own has those of user space.
static size_t inner_functions(const struct recording *recording, uint32_t stack_id,
                              uint32_t functions[COMPARED_FRAMES])
{
    bool has_own = symbol_is_own(recording, stack_site(recording, stack_id));
    size_t count = 0;
    for (uint32_t id = stack_in_user_space(recording, stack_id); id && count < COMPARED_FRAMES;
         id = parent_of(recording, id))
        if (!has_own || symbol_is_own(recording, stack_function(recording, id)))
            functions[count++] = stack_function(recording, id);
    return count;
}

uint32_t frames_of_step(struct analysis *analysis, const struct path_step *step)
{
    return step->state == PATH_ASLEEP ? frames_past_waiting(analysis, step->stack_id)
                                      : step->stack_id;
}

bool frames_agree(const struct recording *recording, uint32_t a, uint32_t b, bool loosely)
{
    uint32_t of_a[COMPARED_FRAMES] = {0}, of_b[COMPARED_FRAMES] = {0};
    size_t a_count = inner_functions(recording, a, of_a),
           b_count = inner_functions(recording, b, of_b);
    for (size_t i = 0; loosely && i < COMPARED_FRAMES; i++)
        if ((i < b_count && of_a[0] == of_b[i]) || (i < a_count && of_b[0] == of_a[i]))
            return true;
    return memcmp(of_a, of_b, sizeof of_a) == 0;
}
