#include "analyzers/timeline/wait_frames.h"

#include "analyzers/tally.h"
#include "analyzers/timeline/homes.h"
#include "analyzers/words.h"

static uint32_t parent_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->stacks[stack_id].parent_id;
}

static uint32_t module_of(const struct recording *recording, uint32_t stack_id)
{
    return recording->frames[recording->stacks[stack_id].frame_id].module_id;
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
        for (; own && home && stack_function(recording, own) == stack_function(recording, home);
             own = parent_of(recording, own), home = parent_of(recording, home))
            shares_more |= module_of(recording, own) != library ||
                           symbol_is_own(recording, stack_function(recording, own));
        // A parent stands before its children.
        if (own && home && shares_more && words_is_named(recording, stack_function(recording, own)))
            outermost = MIN(outermost, own);
    }
    return outermost;
}
