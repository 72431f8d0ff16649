#include "profiler/runtimes/probes/plan.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/entries.h"
#include "profiler/runtimes/probes/usdt.h"
#include "profiler/runtimes/site.h"

// Each probe is a write to the kernel and a copied page in the target.
#define FUNCTION_LIMIT 64

struct probe_plan *plan_new(struct binary *binary)
{
    struct probe_plan *plan = g_new(struct probe_plan, 1);
    *plan = (struct probe_plan){
        .binary = binary_ref(binary),
        .actions = g_array_new(false, false, sizeof(struct action)),
        .in_force = g_ptr_array_new(),
    };
    return plan;
}

void plan_free(struct probe_plan *plan)
{
    if (!plan)
        return;
    binary_unref(plan->binary);
    g_array_unref(plan->actions);
    g_ptr_array_unref(plan->in_force);
    g_free(plan);
}

// Whether the action is there already, as when two names of a list stand for one function.
static bool has_action(const struct probe_plan *plan, const struct action *action)
{
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *other = &g_array_index(plan->actions, struct action, i);
        if (other->place.address == action->place.address && other->act == action->act &&
            other->directive == action->directive && other->of_sync == action->of_sync &&
            other->place.skipped == action->place.skipped)
            return true;
    }
    return false;
}

// An action is left out if it wants a value that cannot be read at its place.
static void add_action(struct probe_plan *plan, struct action action, const char *usdt_arguments)
{
    const struct directive *directive = action.directive;
    const char *operand = directive->string ? directive->string : directive->value;
    bool reads = action.act == ACT_BEGIN || action.act == ACT_CAUSE ||
                 action.act == ACT_PROCESSORS || action.act == ACT_RELEASE;
    action.has_operand = reads && operand;
    if ((!action.has_operand || operand_parse(operand, usdt_arguments, &action.operand)) &&
        !has_action(plan, &action))
        g_array_append_val(plan->actions, action);
}

// Adds all of them, or none if one cannot be probed.
static bool add_entries(struct probe_plan *plan, struct action action, const GArray *functions,
                        GError **error)
{
    guint before = plan->actions->len;
    bool reads_arguments = action.directive->value || action.directive->string;
    action.is_entry = true;
    for (guint i = 0; i < functions->len; i++) {
        const struct binary_symbol *function = &g_array_index(functions, struct binary_symbol, i);
        if (!entries_place(plan->binary, function, reads_arguments, &action.place.address)) {
            g_array_set_size(plan->actions, before);
            return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                              "the first instruction of %s cannot take a probe", function->name);
        }
        add_action(plan, action, NULL);
    }
    return true;
}

// Leaves in `functions` those that are to be probed, and fails unless there are some.
static bool choose_functions(struct binary *binary, GArray *functions, GError **error)
{
    if (!instructions_are_native(binary))
        return stall_fail(error, STALL_ERROR_UNSUPPORTED, "it is not %s code", arch.name);
    if (functions->len > FUNCTION_LIMIT)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "it names %u functions, and at most %d can be probed", functions->len,
                          FUNCTION_LIMIT);
    for (guint i = 0; i < functions->len; i++)
        if (lookup_has_type(binary, g_array_index(functions, struct binary_symbol, i).address,
                            STT_GNU_IFUNC))
            return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                              "it is an IFUNC, which only picks an implementation at load time");
    entries_keep_functions(binary, functions);
    if (functions->len == 0)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "it may be data: it is not marked as a function, and nothing calls it");
    return true;
}

bool plan_add_calls(struct probe_plan *plan, const struct directive *directive, bool of_sync,
                    GArray *functions, GError **error)
{
    struct action action = {ACT_BEGIN, directive, of_sync};
    g_autoptr(GArray) exits = g_array_new(false, false, sizeof(struct exit));
    if (!choose_functions(plan->binary, functions, error) ||
        !exits_of_calls(plan->binary, functions, exits, &action.escapes, error) ||
        !add_entries(plan, action, functions, error))
        return false;
    for (guint i = 0; i < exits->len; i++) {
        action.place = g_array_index(exits, struct exit, i);
        action.act = action.place.kind == EXIT_AGAIN     ? ACT_AGAIN
                     : action.place.kind == EXIT_LANDING ? ACT_LAND
                                                         : ACT_END;
        add_action(plan, action, NULL);
    }
    if (!of_sync && !g_ptr_array_find(plan->in_force, directive, NULL))
        g_ptr_array_add(plan->in_force, (void *)directive);
    return true;
}

static bool add_named_calls(struct probe_plan *plan, const struct directive *directive,
                            bool of_sync)
{
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(struct binary_symbol));
    for (char **name = of_sync ? directive->sync : directive->function; name && *name; name++) {
        g_autoptr(GArray) found = lookup_functions(plan->binary, *name);
        g_array_append_vals(functions, found->data, found->len);
    }
    return functions->len && plan_add_calls(plan, directive, of_sync, functions, NULL);
}

static void add_usdt(struct probe_plan *plan, struct action action, const char *probe)
{
    g_autoptr(GArray) sites = usdt_find(plan->binary, probe);
    for (guint i = 0; i < sites->len; i++) {
        const struct usdt *usdt = &g_array_index(sites, struct usdt, i);
        action.place.address = usdt->address;
        action.semaphore = usdt->semaphore;
        if (entries_is_usdt_site(plan->binary, usdt->address))
            add_action(plan, action, usdt->arguments);
    }
}

static void add_site(struct probe_plan *plan, struct action action, const char *text)
{
    g_auto(Site) site = {0};
    site_parse(text, &site, NULL);
    if (site.kind == SITE_USDT) {
        add_usdt(plan, action, site.name);
        return;
    }
    g_autoptr(GArray) functions =
        lookup_functions(plan->binary, site.kind == SITE_CALL ? site.caller : site.name);
    if (!choose_functions(plan->binary, functions, NULL))
        return;
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(struct exit));
    if (site.kind == SITE_ENTRY) {
        add_entries(plan, action, functions, NULL);
    } else if (site.kind == SITE_CALL) {
        g_autoptr(GArray) callees = lookup_functions(plan->binary, site.name);
        exits_at_calls(plan->binary, functions, callees, places);
    } else if (!exits_of_code(plan->binary, functions, places)) {
        return;
    }
    for (guint i = 0; i < places->len; i++) {
        action.place = g_array_index(places, struct exit, i);
        add_action(plan, action, NULL);
    }
}

// False if the binary has none of them.
static bool add_sites(struct probe_plan *plan, const struct directive *directive, enum act act,
                      char **sites)
{
    guint before = plan->actions->len;
    for (char **site = sites; site && *site; site++)
        add_site(plan, (struct action){act, directive}, *site);
    return plan->actions->len > before;
}

static bool add_interval(struct probe_plan *plan, const struct directive *directive)
{
    bool bounded = directive->function ? add_named_calls(plan, directive, false)
                                       : add_sites(plan, directive, ACT_BEGIN, directive->begin) &&
                                             add_sites(plan, directive, ACT_END, directive->end);
    if (bounded) {
        add_sites(plan, directive, ACT_SYNC_END, directive->sync_end);
        add_sites(plan, directive, ACT_RESTART, directive->restart);
        add_named_calls(plan, directive, true);
    }
    return bounded;
}

static bool add_processors(struct probe_plan *plan, const struct directive *directive,
                           bool can_probe)
{
    if (directive->at)
        return can_probe && add_sites(plan, directive, ACT_PROCESSORS, directive->at);
    if (!directive->variable)
        return true;
    g_autoptr(GArray) symbols = binary_find_symbols(plan->binary, directive->variable);
    if (symbols->len != 1 || g_array_index(symbols, struct binary_symbol, 0).is_function)
        return false;
    plan->variable = g_array_index(symbols, struct binary_symbol, 0).address;
    return true;
}

static bool add_directive(struct probe_plan *plan, const struct directive *directive,
                          bool can_probe)
{
    for (const struct directive *better = directive; (better = better->fallback_for);)
        if (g_ptr_array_find(plan->in_force, better, NULL))
            return false;
    for (char **symbol = directive->needs; symbol && *symbol; symbol++)
        if (!lookup_has_symbol(plan->binary, *symbol))
            return false;
    switch (directive->kind) {
    case DIRECTIVE_PAUSE:
    case DIRECTIVE_STALL:
        return add_interval(plan, directive);
    case DIRECTIVE_CAUSE:
        return add_sites(plan, directive, ACT_CAUSE, directive->at);
    case DIRECTIVE_STOP:
        return add_sites(plan, directive, ACT_STOP, directive->at);
    case DIRECTIVE_RELEASE:
        return add_sites(plan, directive, ACT_RELEASE, directive->at);
    case DIRECTIVE_PROCESSORS:
        return add_processors(plan, directive, can_probe);
    default:
        return true;
    }
}

static bool is_interval(const struct directive *directive)
{
    return directive->kind == DIRECTIVE_PAUSE || directive->kind == DIRECTIVE_STALL;
}

// Whether the binary has what the directive is there to see, and no way to see it.
static bool is_missed(const struct probe_plan *plan, const struct directive *directive)
{
    for (guint i = 0; i < plan->in_force->len; i++)
        for (const struct directive *used = plan->in_force->pdata[i]; used;
             used = used->fallback_for)
            if (used == directive)
                return false;
    for (char **symbol = directive->required_by; symbol && *symbol; symbol++)
        if (lookup_has_symbol(plan->binary, *symbol))
            return true;
    return false;
}

static void remove_source(struct probe_plan *plan, enum source source)
{
    for (guint i = plan->in_force->len; i-- > 0;) {
        const struct directive *directive = plan->in_force->pdata[i];
        if (!is_interval(directive) || directive_source(directive) != source)
            continue;
        g_ptr_array_remove_index(plan->in_force, i);
        for (guint j = plan->actions->len; j-- > 0;)
            if (g_array_index(plan->actions, struct action, j).directive == directive)
                g_array_remove_index(plan->actions, j);
    }
}

void plan_add_runtime(struct probe_plan *plan, const struct runtime *runtime, bool can_probe)
{
    for (guint i = 0; i < runtime->directives->len; i++) {
        struct directive *directive = runtime->directives->pdata[i];
        guint before = plan->actions->len;
        if (!add_directive(plan, directive, can_probe))
            g_array_set_size(plan->actions, before);
        else if (!g_ptr_array_find(plan->in_force, directive, NULL))
            g_ptr_array_add(plan->in_force, directive);
    }
    // What is left of a source that misses a part would pass for the whole.
    for (guint i = 0; i < runtime->directives->len; i++)
        if (is_missed(plan, runtime->directives->pdata[i]))
            remove_source(plan, directive_source(runtime->directives->pdata[i]));
}

const struct directive *plan_find(const struct probe_plan *plan, enum directive_kind kind)
{
    for (guint i = 0; i < plan->in_force->len; i++) {
        const struct directive *directive = plan->in_force->pdata[i];
        if (directive->kind == kind)
            return directive;
    }
    return NULL;
}

GArray *plan_actions_of(const struct probe_plan *plan, enum tier tier)
{
    GArray *actions = g_array_new(false, false, sizeof(struct action));
    for (guint i = 0; i < plan->actions->len; i++) {
        const struct action *action = &g_array_index(plan->actions, struct action, i);
        if (directive_tier(action->directive) == tier)
            g_array_append_vals(actions, action, 1);
    }
    return actions;
}

enum tier directive_tier(const struct directive *directive)
{
    if (directive->kind == DIRECTIVE_RELEASE)
        return TIER_RELEASE_PROBES;
    bool is_frequent = directive->kind == DIRECTIVE_STALL || directive->kind == DIRECTIVE_STOP;
    return is_frequent ? TIER_FREQUENT_PROBES : TIER_PAUSE_PROBES;
}

enum source directive_source(const struct directive *directive)
{
    if (directive->kind == DIRECTIVE_PAUSE)
        return directive->scope == SCOPE_PROCESS ? SOURCE_PAUSES : SOURCE_THREAD_PAUSES;
    // The four kinds that a stall may have are spelt as their sources are.
    return names_find(source_names, kind_names[directive->stall_kind]);
}
