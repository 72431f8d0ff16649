#include "profiler/runtimes/probes/landings.h"

#include "profiler/runtimes/lookup.h"

#include <inttypes.h>

#define SEEN_LIMIT 4096

static bool is_new(GHashTable *seen, const struct action *action, struct binary *caller,
                   uint64_t return_address)
{
    return g_hash_table_size(seen) < SEEN_LIMIT &&
           g_hash_table_add(seen,
                            g_strdup_printf("%p %d %" PRIx64 " %s", (const void *)action->directive,
                                            action->of_sync, return_address, binary_path(caller)));
}

GHashTable *landings_new(const struct probe_plan *plan)
{
    GHashTable *seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *action = &g_array_index(plan->actions, struct action, i);
        if (action->act == ACT_LAND)
            is_new(seen, action, plan->binary, action->place.address - action->place.skipped);
    }
    return seen;
}

static void add_imports(GHashTable *seen, const struct action *entry, const char *name,
                        struct binary *caller, GArray *actions)
{
    g_autoptr(GArray) stubs = lookup_stubs(caller, name);
    g_autoptr(GArray) exits = g_array_new(false, false, sizeof(struct exit));
    if (stubs->len)
        exits_of_callers(caller, stubs, exits);
    for (guint i = 0; i < exits->len; i++) {
        struct action landing = {ACT_LAND, entry->directive, entry->of_sync,
                                 .place = g_array_index(exits, struct exit, i)};
        if (is_new(seen, entry, caller, landing.place.address - landing.place.skipped))
            g_array_append_val(actions, landing);
    }
}

GArray *landings_foresee(GHashTable *seen, const struct probe_plan *plan, struct binary *caller)
{
    GArray *actions = g_array_new(false, false, sizeof(struct action));
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *action = &g_array_index(plan->actions, struct action, i);
        struct binary_symbol function;
        if (action->act == ACT_BEGIN && action->escapes &&
            directive_tier(action->directive) == TIER_PAUSE_PROBES &&
            binary_function_at(plan->binary, action->place.address, &function) && function.name)
            add_imports(seen, action, function.name, caller, actions);
    }
    return actions;
}

GArray *landings_learn(GHashTable *seen, const struct action *entry, struct binary *caller,
                       uint64_t return_address)
{
    GArray *actions = g_array_new(false, false, sizeof(struct action));
    struct action landing = {ACT_LAND, entry->directive, entry->of_sync};
    if (is_new(seen, entry, caller, return_address) &&
        exits_landing(caller, return_address, &landing.place))
        g_array_append_val(actions, landing);
    return actions;
}
