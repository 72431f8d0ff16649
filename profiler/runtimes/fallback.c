#include "profiler/runtimes/fallback.h"

#include "profiler/notes.h"
#include "profiler/runtimes/lookup.h"

#include <inttypes.h>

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

uint32_t fallback_find(const struct probe_plan *plan, const struct runtime *runtime,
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

struct pause_limit fallback_limit(const struct probe_plan *plan, const struct runtime *runtime,
                                  uint32_t sampled, const GError *no_probes)
{
    bool is_sampled = sampled & (1U << SOURCE_PAUSES | 1U << SOURCE_LOCAL_GC);
    if (no_probes)
        return (struct pause_limit){is_sampled ? &note_pauses_no_probes_sampled
                                               : &note_pauses_no_probes,
                                    g_strdup(no_probes->code == STALL_ERROR_PERMISSION
                                                 ? "probes need root: run stallscope with sudo"
                                                 : no_probes->message)};
    if (!runtime || plan_find(plan, DIRECTIVE_PAUSE) || runtime->protocol == PROTOCOL_EVENTPIPE)
        return (struct pause_limit){0};
    const char *why = runtime->unknown ? runtime->unknown : "It has no function to probe for them.";
    return (struct pause_limit){&note_pauses_nothing_to_probe,
                                instructions_are_native(plan->binary)
                                    ? g_strdup(why)
                                    : g_strdup_printf("Only %s code can be probed.", arch.name)};
}

// A compiler moves a USDT site out of line, into a cold part that jumps straight back. Replaces
// such a part with the function that it belongs to.
static void find_hot_part(struct binary *binary, uint64_t site, struct binary_symbol *part)
{
    g_autoptr(GArray) steps = instructions_decode(binary, part);
    const struct step *step = steps ? instructions_at(steps, site) : NULL;
    if (!step || step == &g_array_index(steps, struct step, steps->len - 1))
        return;
    struct binary_symbol function;
    if (step[1].flow == FLOW_JUMP && !step[1].condition &&
        binary_function_at(binary, step[1].target, &function) && function.address != step[1].target)
        *part = function;
}

// Whether the action begins a pause or a sync phase that lies inside one function.
static bool begins_in_holder(const struct probe_plan *plan, const struct runtime *runtime,
                             const struct action *begin, struct binary_symbol *holder)
{
    if (begin->act != ACT_BEGIN || begin->directive->kind != DIRECTIVE_PAUSE ||
        !binary_function_at(plan->binary, begin->place.address, holder))
        return false;
    if (begin->directive->function || begin->of_sync)
        return true;
    // The function that holds two sites may be a loop that does much else. The built-in ones do
    // not.
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *end = &g_array_index(plan->actions, struct action, i);
        if (end->act == ACT_END && end->directive == begin->directive && !end->of_sync &&
            function_contains(holder, end->place.address)) {
            find_hot_part(plan->binary, begin->place.address, holder);
            return runtime && !runtime->is_users;
        }
    }
    return false;
}

enum pause_sight fallback_pause_sight(const struct probe_plan *plan, const struct runtime *runtime)
{
    bool has_holder = false;
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *action = &g_array_index(plan->actions, struct action, i);
        struct binary_symbol holder;
        if (action->directive->kind != DIRECTIVE_PAUSE || action->of_sync)
            continue;
        // A tail call takes the function off the stack.
        if (action->escapes || action->place.kind == EXIT_SHARED)
            return SIGHT_NONE;
        has_holder |= begins_in_holder(plan, runtime, action, &holder);
    }
    if (has_holder)
        return SIGHT_EVERY_THREAD;
    bool has_frames = runtime && (has_role(plan->binary, runtime->rules, ROLE_IN_PAUSE) ||
                                  has_role(plan->binary, runtime->rules, ROLE_PAUSE));
    return has_frames || !plan_find(plan, DIRECTIVE_PAUSE) ? SIGHT_SOME_STACKS : SIGHT_NONE;
}

void fallback_write_pause_rules(const struct probe_plan *plan, const struct runtime *runtime,
                                struct writer *writer, GHashTable *written)
{
    g_autofree char *module = g_path_get_basename(binary_path(plan->binary));
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *action = &g_array_index(plan->actions, struct action, i);
        struct binary_symbol holder;
        if (!begins_in_holder(plan, runtime, action, &holder))
            continue;
        enum role role = action->of_sync                             ? ROLE_SYNC
                         : action->directive->scope == SCOPE_PROCESS ? ROLE_PAUSE
                                                                     : ROLE_IN_PAUSE;
        // Frames of a function with no symbol are named so.
        g_autofree char *name = holder.name
                                    ? g_strdup(holder.name)
                                    : g_strdup_printf("%s+0x%" PRIx64, module, holder.address);
        g_autofree char *cold = g_strconcat(name, ".cold*", NULL);
        if (!g_hash_table_add(written, g_strdup_printf("%d %s %s", role, module, name)))
            continue;
        writer_put(writer, TABLE_FRAME_RULE, &(struct frame_rule){"native", role, name, module});
        writer_put(writer, TABLE_FRAME_RULE, &(struct frame_rule){"native", role, cold, module});
    }
}
