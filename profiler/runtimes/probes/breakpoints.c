// Pauses that need more than four, or a USDT semaphore, are left to samples. Position-independent
// code is covered only from some milliseconds after it is mapped or forked, and needs Linux 5.13. A
// debugger may find no breakpoint left.
#include "profiler/runtimes/probes/breakpoints.h"

enum need { NEED_PAUSE, NEED_SYNC, NEED_DETAIL };

static enum need need_of(const struct action *action)
{
    if (action->act == ACT_CAUSE || action->act == ACT_PROCESSORS)
        return NEED_DETAIL;
    return action->of_sync || action->act == ACT_SYNC_END ? NEED_SYNC : NEED_PAUSE;
}

static GArray *actions_up_to(const struct probe_plan *plan, enum need least)
{
    GArray *actions = plan_actions_of(plan, TIER_PAUSE_PROBES);
    for (guint i = actions->len; i-- > 0;)
        if (need_of(&g_array_index(actions, struct action, i)) > least)
            g_array_remove_index(actions, i);
    return actions;
}

static bool fits(const struct probe_plan *plan, const GArray *actions)
{
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < actions->len; i++) {
        const struct action *action = &g_array_index(actions, struct action, i);
        // Such a call ends in callers that are yet to be found. Only the kernel raises a semaphore,
        // or reads a task's memory.
        if (action->escapes || action->semaphore ||
            (action->directive->function && plan_find(plan, DIRECTIVE_TASKS)))
            return false;
        g_hash_table_add(addresses, GSIZE_TO_POINTER(action->place.address));
    }
    return g_hash_table_size(addresses) <= BREAKPOINT_LIMIT;
}

GArray *breakpoints_choose(const struct probe_plan *plan, bool *is_whole, GError **error)
{
    for (int least = NEED_DETAIL; least >= NEED_PAUSE; least--) {
        g_autoptr(GArray) actions = actions_up_to(plan, least);
        *is_whole = least == NEED_DETAIL;
        if (fits(plan, actions))
            return g_steal_pointer(&actions);
    }
    g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                "the processor's %d breakpoints cannot time them", BREAKPOINT_LIMIT);
    return NULL;
}
