#include "profiler/runtimes/standins.h"

#include "profiler/runtimes/lookup.h"

// Samples can only stand for a role if the binary has names for it.
static bool has_role(struct binary *binary, const GArray *rules, enum role role)
{
    for (guint i = 0; i < rules->len; i++) {
        const struct frame_rule *rule = &g_array_index(rules, struct frame_rule, i);
        if (rule->role != role)
            continue;
        g_autoptr(GArray) functions = rule->symbol ? lookup_functions(binary, rule->symbol) : NULL;
        if (!functions || functions->len)
            return true;
    }
    return false;
}

uint32_t standins_find(const struct probe_plan *plan, const struct runtime *runtime,
                       bool probes_pauses)
{
    static const struct {
        enum role role;
        enum source source;
        bool stands_in; // only for pauses that cannot be probed
    } kinds[] = {
        {ROLE_ASSIST, SOURCE_ASSIST},           {ROLE_SWEEP, SOURCE_SWEEP},
        {ROLE_LOCAL_GC, SOURCE_LOCAL_GC, true}, {ROLE_BACKGROUND, SOURCE_BACKGROUND},
        {ROLE_PAUSE, SOURCE_PAUSES, true},
    };
    uint32_t sources = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (!(kinds[i].stands_in && probes_pauses) &&
            has_role(plan->binary, runtime->rules, kinds[i].role))
            sources |= 1U << kinds[i].source;
    return sources;
}

char *standins_limit(const struct probe_plan *plan, const struct runtime *runtime, uint32_t sampled,
                     const GError *no_probes)
{
    g_autofree char *name = g_path_get_basename(binary_path(plan->binary));
    bool is_sampled = sampled & (1U << SOURCE_PAUSES | 1U << SOURCE_LOCAL_GC);
    if (no_probes)
        return g_strdup_printf("The pauses of %s are %s, since %s.", name,
                               is_sampled ? "only estimated from samples" : "unknown",
                               no_probes->code == STALL_ERROR_PERMISSION
                                   ? "probes need root: run stallscope with sudo"
                                   : no_probes->message);
    if (!runtime || plan_find(plan, DIRECTIVE_PAUSE) || runtime->protocol == PROTOCOL_EVENTPIPE)
        return NULL;
    const char *why = runtime->unknown ? runtime->unknown : "It has no function to probe for them.";
    if (!instructions_are_native(plan->binary))
        why = "Only x86-64 code can be probed.";
    return g_strdup_printf("The pauses of %s (%s) are unknown. %s", name, runtime->name, why);
}
