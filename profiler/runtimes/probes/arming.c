#include "profiler/runtimes/probes/arming.h"

#include "profiler/events/clock.h"
#include "profiler/runtimes/probes/breakpoints.h"
#include "profiler/runtimes/probes/landings.h"
#include "profiler/runtimes/probes/presence.h"

#define LANDING_LIMIT 16
#define SETTLED_THREADS 3 // an allocator may start one before anything else runs
#define SETTLED_LIMIT 16  // processes given uprobes of their own, each slow to take out
#define CHECK_PERIOD_NS NS_PER_S
#define SUSPECT_PERIOD_NS (10 * NS_PER_MS) // the least between checks of one process

static const enum tier tiers[] = {TIER_PAUSE_PROBES, TIER_FREQUENT_PROBES};

// The binary in one process.
struct instance {
    struct arming *arming;
    struct live_process *process;
    struct presence_query where;
    struct probes *own;    // its breakpoints, if the binary's address varies
    struct probes *stalls; // its uprobes, if the code is spared only at the start
    bool is_settled;       // it has moved the code, or is past doing so
    int64_t sound_ns;      // when its uprobes were last seen to be in place
    int64_t checked_ns, due_ns;
    int64_t missed_ns; // when one was first found missing, or 0
};

struct arming {
    struct arming_options options;
    bool has_started, spares_code;
    unsigned settlings_left;
    struct probes *rare, *frequent;
    GArray *breakpoints;   // struct action, if the code is spared and they can time the pauses
    GPtrArray *landings;   // struct probes, in the callers of its functions
    GHashTable *returns;   // from landings_new
    GHashTable *instances; // by struct live_process
};

#define FOR_EACH_INSTANCE(arming, instance)                                                        \
    GHashTableIter each;                                                                           \
    g_hash_table_iter_init(&each, (arming)->instances);                                            \
    for (struct instance * instance; g_hash_table_iter_next(&each, NULL, (void **)&(instance));)

static void instance_free(void *data)
{
    probes_free(((struct instance *)data)->own);
    probes_free(((struct instance *)data)->stalls);
    g_free(data);
}

struct arming *arming_new(const struct arming_options *options)
{
    struct arming arming = {
        *options,
        .landings = g_ptr_array_new_with_free_func((GDestroyNotify)probes_free),
        .returns = landings_new(options->plan),
        .instances = g_hash_table_new_full(NULL, NULL, NULL, instance_free),
    };
    return g_memdup2(&arming, sizeof arming);
}

void arming_free(struct arming *arming)
{
    probes_free(arming->rare);
    probes_free(arming->frequent);
    g_clear_pointer(&arming->breakpoints, g_array_unref);
    g_ptr_array_unref(arming->landings);
    g_hash_table_unref(arming->returns);
    g_hash_table_unref(arming->instances);
    g_free(arming);
}

static struct presence check(struct instance *instance)
{
    const GPtrArray *threads = instance->process->threads;
    if (threads->len == 0)
        return (struct presence){0};
    instance->where.task = (pid_t)((const struct live_thread *)threads->pdata[0])->row.tid;
    return presence_check(&instance->where, instance->arming->options.plan->actions);
}

static void tell(const struct instance *instance, enum tier tier, bool on, int64_t time_ns)
{
    const struct arming_options *options = &instance->arming->options;
    options->toggled(options->data, instance->process, tier, on, time_ns);
}

static void on_toggled(void *data, const struct live_process *only, enum tier tier, bool on,
                       int64_t time_ns)
{
    struct arming *arming = data;
    if (only) {
        struct instance *instance = g_hash_table_lookup(arming->instances, only);
        tell(instance, tier, on, time_ns);
        instance->missed_ns = 0;
        return;
    }
    FOR_EACH_INSTANCE(arming, instance)
    {
        // A copied breakpoint would outlast the recording.
        bool was_moved = !on && !arming->spares_code && check(instance).was_copied;
        tell(instance, tier, on, was_moved ? MIN(time_ns, instance->sound_ns) : time_ns);
        instance->missed_ns = instance->due_ns = 0;
    }
}

static void on_fired(void *data, const struct firing *firing);

static struct probes_options options_for(struct arming *arming, const GArray *actions)
{
    const struct arming_options *options = &arming->options;
    enum tier tier = directive_tier(g_array_index(actions, struct action, 0).directive);
    return (struct probes_options){
        .binary = options->plan->binary,
        .actions = actions,
        .tasks = plan_find(options->plan, DIRECTIVE_TASKS),
        .tier = tier,
        .stack_bytes =
            tier == TIER_PAUSE_PROBES ? options->pause_stack_bytes : options->stack_bytes,
        .fired = on_fired,
        .toggled = on_toggled,
        .data = arming,
    };
}

static void arm_landings(struct arming *arming, struct binary *caller, const GArray *actions)
{
    if (actions->len == 0 || arming->landings->len == LANDING_LIMIT ||
        !arming->options.may_alter(arming->options.data, caller))
        return;
    struct probes_options options = options_for(arming, actions);
    options.binary = caller;
    options.stack_bytes = 0;
    options.toggled = NULL;
    struct probes *probes =
        probes_arm(arming->options.session, arming->options.tracefs, &options, NULL);
    if (probes)
        g_ptr_array_add(arming->landings, probes);
}

void arming_foresee(struct arming *arming, struct binary *caller)
{
    if (!arming->rare || arming->spares_code)
        return;
    g_autoptr(GArray) actions = landings_foresee(arming->returns, arming->options.plan, caller);
    arm_landings(arming, caller, actions);
}

static void learn_landing(struct arming *arming, const struct firing *firing)
{
    const struct mapping *mapping = space_find(firing->thread->process->space, firing->link);
    if (!mapping || !mapping->binary)
        return;
    g_autoptr(GArray) actions = landings_learn(arming->returns, firing->action, mapping->binary,
                                               firing->link - mapping->bias);
    arm_landings(arming, mapping->binary, actions);
}

static void on_fired(void *data, const struct firing *firing)
{
    struct arming *arming = data;
    struct instance *instance = g_hash_table_lookup(arming->instances, firing->thread->process);
    if (instance)
        instance->sound_ns = MAX(instance->sound_ns, firing->time_ns);
    arming->options.fired(arming->options.data, firing);
    if (firing->action->act == ACT_BEGIN && firing->action->escapes && !firing->capture)
        learn_landing(arming, firing);
}

// NULL with no error if the plan has nothing for that tier.
static struct probes *arm_tier(struct arming *arming, enum tier tier,
                               const struct live_process *only, GError **error)
{
    g_autoptr(GArray) actions = plan_actions_of(arming->options.plan, tier);
    if (actions->len == 0)
        return NULL;
    struct probes_options options = options_for(arming, actions);
    options.only = only;
    return probes_arm(arming->options.session, arming->options.tracefs, &options, error);
}

static void note(const struct arming *arming, const struct instance *instance, const char *what,
                 const GError *why)
{
    g_autofree char *name = g_path_get_basename(binary_path(arming->options.plan->binary));
    writer_note(session_writer(arming->options.session), NOTE_LIMIT,
                instance ? instance->process->row.id : 0, NONE, "The pauses of %s %s, since %s.",
                name, what, why->message);
}

static void explain(GError **error)
{
    g_prefix_error(error, "its code may be moved, which a uprobe would not survive, and ");
}

static void drop_own(struct instance *instance)
{
    if (instance->own && probes_since_ns(instance->own) != NONE)
        tell(instance, TIER_PAUSE_PROBES, false,
             session_horizon_ns(instance->arming->options.session));
    probes_disarm(instance->own);
    g_clear_pointer(&instance->own, probes_free);
}

static void arm_own(struct instance *instance)
{
    struct arming *arming = instance->arming;
    if (!arming->breakpoints || arming->rare)
        return;
    g_autoptr(GError) error = NULL;
    struct probes_options options = options_for(arming, arming->breakpoints);
    options.only = instance->process;
    instance->own =
        probes_arm_breakpoints(arming->options.session, &options, instance->where.bias, &error);
    explain(&error);
    if (error)
        note(arming, instance, "are unknown", error);
}

static bool arm_breakpoints(struct arming *arming, GError **error)
{
    const struct probe_plan *plan = arming->options.plan;
    bool is_whole;
    g_autoptr(GArray) actions = breakpoints_choose(plan, &is_whole, error);
    if (actions && actions->len == 0)
        return true;
    // Where the address is fixed, they can be there before a process is.
    if (actions && !binary_is_relocatable(plan->binary)) {
        struct probes_options options = options_for(arming, actions);
        arming->rare = probes_arm_breakpoints(arming->options.session, &options, 0, error);
        if (!arming->rare)
            g_clear_pointer(&actions, g_array_unref);
    }
    if (!actions) {
        explain(error);
        return false;
    }
    arming->breakpoints = g_steal_pointer(&actions);
    FOR_EACH_INSTANCE(arming, instance)
    {
        arm_own(instance);
    }
    if (!is_whole) {
        g_autoptr(GError) why =
            g_error_new(STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                        "the processor has only %d breakpoints", BREAKPOINT_LIMIT);
        explain(&why);
        note(arming, NULL, "may lack their causes and sync phases", why);
    }
    return true;
}

static void settle(struct instance *instance)
{
    struct arming *arming = instance->arming;
    if (instance->is_settled || !arming->settlings_left ||
        instance->process->threads->len < SETTLED_THREADS)
        return;
    instance->is_settled = true;
    arming->settlings_left--;
    instance->stalls = arm_tier(arming, TIER_FREQUENT_PROBES, instance->process, NULL);
}

// A process that ran another program may have been left with uprobes, so it is looked at anyway.
static void drop_stalls(struct instance *instance)
{
    instance->is_settled = true;
    check(instance);
    if (instance->stalls && probes_since_ns(instance->stalls) != NONE)
        tell(instance, TIER_FREQUENT_PROBES, false, instance->sound_ns);
    probes_disarm(instance->stalls);
    g_clear_pointer(&instance->stalls, probes_free);
}

bool arming_start(struct arming *arming, GError **error)
{
    arming->has_started = true;
    if (arming->spares_code) {
        bool is_armed = arm_breakpoints(arming, error);
        FOR_EACH_INSTANCE(arming, instance)
        {
            settle(instance);
        }
        return is_armed;
    }
    GError *cause = NULL;
    arming->rare = arm_tier(arming, TIER_PAUSE_PROBES, NULL, &cause);
    if (cause) {
        g_propagate_error(error, cause);
        return false;
    }
    arming->frequent = arm_tier(arming, TIER_FREQUENT_PROBES, NULL, NULL);
    return true;
}

void arming_stop(struct arming *arming)
{
    probes_disarm(arming->rare);
    probes_disarm(arming->frequent);
    g_clear_pointer(&arming->rare, probes_free);
    g_clear_pointer(&arming->frequent, probes_free);
    for (guint i = 0; i < arming->landings->len; i++)
        probes_disarm(arming->landings->pdata[i]);
    g_ptr_array_set_size(arming->landings, 0);
}

static void end_coverage(const struct instance *instance, int64_t time_ns)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++)
        if (arming_since_ns(instance->arming, tiers[i]) != NONE)
            tell(instance, tiers[i], false, time_ns);
}

// Taking uprobes out is slow, so the copied ones go first. More may be copied meanwhile.
static void check_all(struct arming *arming, bool ends_coverage)
{
    int64_t horizon_ns = session_horizon_ns(arming->options.session);
    FOR_EACH_INSTANCE(arming, instance)
    {
        struct presence presence = check(instance);
        bool is_sound = !presence.was_copied && !presence.is_missing[TIER_PAUSE_PROBES];
        if (ends_coverage)
            end_coverage(instance, is_sound ? horizon_ns : MIN(horizon_ns, instance->sound_ns));
    }
}

void arming_spare_code(struct arming *arming)
{
    bool was_spared = arming->spares_code;
    arming->spares_code = true;
    arming->settlings_left = 0;
    FOR_EACH_INSTANCE(arming, instance)
    {
        if (instance->stalls)
            drop_stalls(instance);
    }
    if (was_spared || !arming->has_started)
        return;
    check_all(arming, true);
    arming_stop(arming);
    check_all(arming, false);
    g_autoptr(GError) error = NULL;
    if (!arm_breakpoints(arming, &error))
        note(arming, NULL, "are unknown for all or part of the time", error);
}

void arming_spare_start(struct arming *arming)
{
    if (!arming->spares_code)
        arming->settlings_left = SETTLED_LIMIT;
    arming->spares_code = true;
}

static struct instance *add_instance(struct arming *arming, struct live_process *process,
                                     uint64_t bias)
{
    struct instance instance = {
        arming, process, {.binary = arming->options.plan->binary, .bias = bias}};
    struct instance *added = g_memdup2(&instance, sizeof instance);
    g_hash_table_insert(arming->instances, process, added);
    arm_own(added);
    return added;
}

static bool holds_probes(const struct arming *arming, const struct mapping *mapping)
{
    const GArray *actions = arming->options.plan->actions;
    for (guint i = 0; i < actions->len; i++) {
        uint64_t address = g_array_index(actions, struct action, i).place.address + mapping->bias;
        if (address >= mapping->start && address < mapping->end)
            return true;
    }
    return false;
}

bool arming_map(struct arming *arming, struct live_process *process, const struct mapping *mapping)
{
    struct instance *instance = g_hash_table_lookup(arming->instances, process);
    bool is_first = !instance, is_probed = holds_probes(arming, mapping);
    if (is_first)
        instance = add_instance(arming, process, mapping->bias);
    if (is_probed && instance->where.bias != mapping->bias) {
        drop_own(instance);
        instance->where.bias = mapping->bias;
        arm_own(instance);
    }
    instance->due_ns = 0;
    if (is_probed && mapping->is_moved && arming->spares_code)
        drop_stalls(instance);
    else if (is_probed && mapping->is_moved)
        arming_spare_code(arming);
    return is_first;
}

void arming_suspect(struct arming *arming, const struct live_process *process)
{
    struct instance *instance = g_hash_table_lookup(arming->instances, process);
    if (instance)
        instance->due_ns = MIN(instance->due_ns, instance->checked_ns + SUSPECT_PERIOD_NS);
}

void arming_fork(struct arming *arming, struct live_process *process)
{
    const struct instance *origin = g_hash_table_lookup(arming->instances, process->origin);
    if (origin)
        add_instance(arming, process, origin->where.bias)->where = origin->where;
}

void arming_drop(struct arming *arming, const struct live_process *process)
{
    const struct instance *instance = g_hash_table_lookup(arming->instances, process);
    if (!instance)
        return;
    probes_disarm(instance->own);
    probes_disarm(instance->stalls);
    g_hash_table_remove(arming->instances, process);
}

bool arming_has(const struct arming *arming, const struct live_process *process)
{
    return g_hash_table_contains(arming->instances, process);
}

static bool has_uprobes(const struct instance *instance, enum tier tier)
{
    if (!instance->arming->spares_code)
        return arming_since_ns(instance->arming, tier) != NONE;
    return tier == TIER_FREQUENT_PROBES && instance->stalls &&
           probes_since_ns(instance->stalls) != NONE;
}

// The most important tier that has failed in the process, or TIER_COUNT. What we know of a process
// lags behind it: the probes may just have been shed, or the file just mapped. So a probe has to be
// missing still once the records have caught up.
static enum tier find_failure(struct instance *instance, int64_t now_ns)
{
    if (now_ns < instance->due_ns ||
        session_horizon_ns(instance->arming->options.session) < instance->missed_ns)
        return TIER_COUNT;
    struct presence presence = check(instance);
    if (presence.was_copied)
        return TIER_PAUSE_PROBES;
    instance->checked_ns = clock_now_ns();
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
        if (!presence.is_missing[tiers[i]] || !has_uprobes(instance, tiers[i]))
            continue;
        if (instance->missed_ns)
            return tiers[i];
        instance->missed_ns = instance->checked_ns;
        return TIER_COUNT;
    }
    instance->missed_ns = 0;
    instance->sound_ns = now_ns;
    instance->due_ns = now_ns + CHECK_PERIOD_NS;
    return TIER_COUNT;
}

// Samples stand in for them.
static void drop_frequent(struct arming *arming)
{
    int64_t horizon_ns = session_horizon_ns(arming->options.session);
    FOR_EACH_INSTANCE(arming, instance)
    {
        tell(instance, TIER_FREQUENT_PROBES, false, instance->missed_ns ? 0 : horizon_ns);
        instance->missed_ns = 0;
    }
    probes_disarm(arming->frequent);
    g_clear_pointer(&arming->frequent, probes_free);
}

void arming_tick(struct arming *arming, int64_t now_ns)
{
    bool has_failed[TIER_COUNT + 1] = {false};
    FOR_EACH_INSTANCE(arming, instance)
    {
        settle(instance);
        if (instance->stalls && find_failure(instance, now_ns) != TIER_COUNT)
            drop_stalls(instance);
        else if (!arming->spares_code && (arming->rare || arming->frequent))
            has_failed[find_failure(instance, now_ns)] = true;
    }
    if (has_failed[TIER_PAUSE_PROBES])
        arming_spare_code(arming);
    else if (has_failed[TIER_FREQUENT_PROBES])
        drop_frequent(arming);
}

int64_t arming_since_ns(const struct arming *arming, enum tier tier)
{
    const struct probes *probes = tier == TIER_PAUSE_PROBES ? arming->rare : arming->frequent;
    return probes ? probes_since_ns(probes) : NONE;
}
