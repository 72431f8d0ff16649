#include "analyzers/spikes/telling_frames.h"

#include "analyzers/timeline/homes.h"
#include "analyzers/words.h"

// A function is common to some stacks if it is on this share of them.
#define COMMON_SHARE (2.0 / 3)
enum { COMPARED_FRAMES = 4 };

static uint32_t parent_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->stacks[stack_id].parent_id;
}

static uint32_t module_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->frames[recording->stacks[stack_id].frame_id].module_id;
}

// The function that the frame really is, and not one that was inlined into it.
static uint32_t function_of(const struct recording *recording, uint32_t stack_id)
{
    const struct frame *frame = &recording->frames[recording->stacks[stack_id].frame_id];
    uint32_t symbol_id =
        recording->frame_names[frame->first_name + frame->name_count - 1].symbol_id;
    return recording->symbols[symbol_id].canonical;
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
        while (share.id && tally_get(totals, function_of(recording, share.id)) <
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

static void *homes_run(struct analysis *all)
{
    GHashTable *homes = g_hash_table_new(NULL, NULL);
    struct rows threads = analysis_threads(all);
    for (size_t i = 0; i < threads.count; i++)
        g_hash_table_add(homes, GUINT_TO_POINTER(habit_of(all, threads.at[i])->home_stack_id));
    return homes;
}

uint32_t frames_past_waiting(struct analysis *analysis, uint32_t stack_id)
{
    static const struct analyzer homes = {homes_run, (GDestroyNotify)g_hash_table_unref};
    const struct recording *recording = analysis->recording;
    uint32_t outermost = stack_id;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, (GHashTable *)analysis_result(analysis->all, &homes));
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        uint32_t own = stack_in_user_space(recording, stack_id),
                 home = stack_in_user_space(recording, GPOINTER_TO_UINT(key));
        // The C library's frames name the system call, so they go only with more.
        uint32_t library = module_of(recording, own);
        bool shares_more = false;
        for (; own && home && function_of(recording, own) == function_of(recording, home);
             own = parent_of(recording, own), home = parent_of(recording, home))
            shares_more |= module_of(recording, own) != library ||
                           symbol_is_own(recording, function_of(recording, own));
        // A parent stands before its children.
        if (own && home && shares_more && words_is_named(recording, function_of(recording, own)))
            outermost = MIN(outermost, own);
    }
    return outermost;
}

// Returns how many there are. A stack with none of the program's own has those of user space.
static size_t inner_functions(const struct recording *recording, uint32_t stack_id,
                              uint32_t functions[COMPARED_FRAMES])
{
    bool has_own = symbol_is_own(recording, stack_site(recording, stack_id));
    size_t count = 0;
    for (uint32_t id = stack_in_user_space(recording, stack_id); id && count < COMPARED_FRAMES;
         id = parent_of(recording, id))
        if (!has_own || symbol_is_own(recording, function_of(recording, id)))
            functions[count++] = function_of(recording, id);
    return count;
}

uint32_t frames_of_step(struct analysis *analysis, const struct path_step *step)
{
    return step->state == PATH_ASLEEP ? frames_past_waiting(analysis, step->stack_id) : step->stack_id;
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
