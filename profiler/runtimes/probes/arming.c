#include "profiler/runtimes/probes/arming.h"

#include "profiler/notes.h"
#include "profiler/runtimes/probes/breakpoints.h"
#include "profiler/runtimes/probes/callers.h"
#include "profiler/runtimes/probes/presence.h"

#define SETTLED_THREADS 3 // an allocator may start one before anything else runs
#define SETTLED_LIMIT 16  // processes given uprobes of their own, each slow to take out

// The binary in one process.
struct instance {
    struct arming *arming;
    struct live_process *process;
    struct presence presence;
    struct probes *own;    // its breakpoints, if the binary's address varies
    struct probes *stalls; // its uprobes, if the code is spared only at the start
    bool has_uprobes;      // it was settled at the attach, and `own` are uprobes instead
    bool is_settled;       // it has moved the code, or is past doing so
};

struct arming {
    struct arming_options options;
    bool has_started, spares_code;
    unsigned settlings_left;
    struct probes *rare, *frequent, *releases;
    struct live_process command;   // only its pid: the launched process, before it has begun
    struct probes *command_stalls; // until then
    GArray *breakpoints; // struct action, if the code is spared and they can time the pauses
    struct callers *callers;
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

static struct probes *arm_caller(void *data, struct binary *caller, const GArray *actions);

struct arming *arming_new(const struct arming_options *options)
{
    struct arming *arming = g_new(struct arming, 1);
    *arming = (struct arming){*options, .callers = callers_new(options->plan, arm_caller, arming),
                              .instances = live_process_table_new(instance_free)};
    return arming;
}

void arming_free(struct arming *arming)
{
    probes_free(arming->rare);
    probes_free(arming->frequent);
    probes_free(arming->releases);
    probes_free(arming->command_stalls);
    g_clear_pointer(&arming->breakpoints, g_array_unref);
    callers_free(arming->callers);
    g_hash_table_unref(arming->instances);
    g_free(arming);
}

static struct probe_check check(struct instance *instance)
{
    return presence_check(&instance->presence, instance->arming->options.plan->actions);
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
    if (only) { // the command is no instance until it has mapped the binary
        struct instance *instance = g_hash_table_lookup(arming->instances, only);
        if (!instance)
            return;
        tell(instance, tier, on, time_ns);
        presence_restart(&instance->presence);
        return;
    }
    FOR_EACH_INSTANCE (arming, instance) {
        // A copied breakpoint would outlast the recording.
        bool was_moved = !on && !arming->spares_code && check(instance).was_copied;
        tell(instance, tier, on, was_moved ? MIN(time_ns, instance->presence.sound_ns) : time_ns);
        presence_restart(&instance->presence);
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
        .toggled = tier == TIER_RELEASE_PROBES ? NULL : on_toggled, // they cover nothing
        .data = arming,
    };
}

static struct probes *arm_caller(void *data, struct binary *caller, const GArray *actions)
{
    struct arming *arming = data;
    struct probes_options options = options_for(arming, actions);
    options.binary = caller;
    options.stack_bytes = 0;
    options.toggled = NULL;
    if (!arming->options.may_alter(arming->options.data, caller))
        return NULL;
    return probes_arm(arming->options.session, arming->options.means, &options, NULL);
}

void arming_foresee(struct arming *arming, struct binary *caller)
{
    if (arming->rare && !arming->spares_code)
        callers_foresee(arming->callers, caller);
}

static void on_fired(void *data, const struct firing *firing)
{
    struct arming *arming = data;
    struct instance *instance = g_hash_table_lookup(arming->instances, firing->thread->process);
    if (instance && directive_tier(firing->action->directive) == TIER_PAUSE_PROBES)
        instance->presence.sound_ns = MAX(instance->presence.sound_ns, firing->time_ns);
    arming->options.fired(arming->options.data, firing);
    callers_learn(arming->callers, firing);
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
    return probes_arm(arming->options.session, arming->options.means, &options, error);
}

static void note(const struct arming *arming, const struct instance *instance,
                 const struct note_type *type, const GError *why)
{
    g_autofree char *name = g_path_get_basename(binary_path(arming->options.plan->binary));
    writer_add_note(session_writer(arming->options.session), type,
                    instance ? instance->process->row.id : 0, NONE, name,
                    NOTE_TEXT("reason", why->message));
}

static void explain(GError **error)
{
    g_prefix_error(error, "its code may be moved, or cannot take a uprobe, and ");
}

static void take_out(struct probes **probes)
{
    probes_disarm(*probes);
    g_clear_pointer(probes, probes_free);
}

static void drop_own(struct instance *instance)
{
    if (probes_since_ns(instance->own, instance->process) != NONE)
        tell(instance, TIER_PAUSE_PROBES, false,
             session_horizon_ns(instance->arming->options.session));
    take_out(&instance->own);
    instance->has_uprobes = false;
}

static void arm_own(struct instance *instance)
{
    struct arming *arming = instance->arming;
    if (!arming->breakpoints || arming->rare || instance->own)
        return;
    g_autoptr(GError) error = NULL;
    struct probes_options options = options_for(arming, arming->breakpoints);
    options.only = instance->process;
    instance->own =
        probes_arm_breakpoints(arming->options.session, &options, instance->presence.bias, &error);
    explain(&error);
    if (error)
        note(arming, instance, &note_pauses_no_probes, error);
}

static bool some_has_uprobes(const struct arming *arming)
{
    FOR_EACH_INSTANCE (arming, instance) {
        if (instance->has_uprobes)
            return true;
    }
    return false;
}

static bool arm_breakpoints(struct arming *arming, GError **error)
{
    const struct probe_plan *plan = arming->options.plan;
    bool is_whole;
    g_autoptr(GArray) actions = breakpoints_choose(plan, &is_whole, error);
    if (actions && actions->len == 0)
        return true;
    // Where the address is fixed, they can be there before a process is.
    if (actions && !binary_is_relocatable(plan->binary) && !some_has_uprobes(arming)) {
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
    FOR_EACH_INSTANCE (arming, instance) {
        arm_own(instance);
    }
    if (!is_whole) {
        g_autoptr(GError) why =
            g_error_new(STALL_ERROR, STALL_ERROR_UNSUPPORTED,
                        "the processor has only %d breakpoints", BREAKPOINT_LIMIT);
        explain(&why);
        note(arming, NULL, &note_pauses_few_breakpoints, why);
    }
    return true;
}

void arming_trust_command(struct arming *arming)
{
    arming->command.row.pid = session_pid(arming->options.session);
    if (arming->settlings_left)
        arming->command_stalls = arm_tier(arming, TIER_FREQUENT_PROBES, &arming->command, NULL);
}

static void adopt_command(struct instance *instance)
{
    struct arming *arming = instance->arming;
    if (!arming->command_stalls || instance->process->row.pid != arming->command.row.pid)
        return;
    instance->is_settled = true;
    instance->stalls = g_steal_pointer(&arming->command_stalls);
    probes_hand_over(instance->stalls, instance->process);
}

static void settle(struct instance *instance)
{
    struct arming *arming = instance->arming;
    adopt_command(instance);
    if (instance->is_settled || !arming->settlings_left ||
        instance->process->threads->len < SETTLED_THREADS)
        return;
    instance->is_settled = true;
    arming->settlings_left--;
    instance->stalls = arm_tier(arming, TIER_FREQUENT_PROBES, instance->process, NULL);
    // Breakpoints are events on every thread, and add about 0.6 µs to a switch.
    if (arming->options.means.anchorage && !arming->breakpoints) {
        instance->own = arm_tier(arming, TIER_PAUSE_PROBES, instance->process, NULL);
        instance->has_uprobes = instance->own;
    }
}

// A process that ran another program may have been left with uprobes, so it is looked at anyway.
static void drop_uprobes(struct instance *instance)
{
    instance->is_settled = true;
    if (instance->arming->has_started)
        check(instance);
    if (probes_since_ns(instance->stalls, instance->process) != NONE)
        tell(instance, TIER_FREQUENT_PROBES, false, instance->presence.sound_ns);
    take_out(&instance->stalls);
    if (!instance->has_uprobes)
        return;
    tell(instance, TIER_PAUSE_PROBES, false, instance->presence.sound_ns);
    drop_own(instance);
    check(instance); // for what was copied meanwhile
    arm_own(instance);
}

bool arming_start(struct arming *arming, GError **error)
{
    arming->has_started = true;
    if (arming->spares_code) {
        FOR_EACH_INSTANCE (arming, instance) {
            settle(instance);
        }
        return arm_breakpoints(arming, error);
    }
    GError *cause = NULL;
    arming->rare = arm_tier(arming, TIER_PAUSE_PROBES, NULL, &cause);
    if (cause) {
        g_propagate_error(error, cause);
        return false;
    }
    arming->frequent = arm_tier(arming, TIER_FREQUENT_PROBES, NULL, NULL);
    arming->releases = arm_tier(arming, TIER_RELEASE_PROBES, NULL, NULL);
    return true;
}

void arming_stop(struct arming *arming)
{
    take_out(&arming->rare);
    take_out(&arming->frequent);
    take_out(&arming->releases);
    take_out(&arming->command_stalls);
    callers_disarm(arming->callers);
}

static void end_coverage(const struct instance *instance, int64_t time_ns)
{
    static const enum tier tiers[] = {TIER_PAUSE_PROBES, TIER_FREQUENT_PROBES};
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++)
        if (arming_since_ns(instance->arming, instance->process, tiers[i]) != NONE)
            tell(instance, tiers[i], false, time_ns);
}

// Taking uprobes out is slow, so the copied ones go first. More may be copied meanwhile.
static void check_all(struct arming *arming, bool ends_coverage)
{
    int64_t horizon_ns = session_horizon_ns(arming->options.session);
    FOR_EACH_INSTANCE (arming, instance) {
        struct probe_check seen = check(instance);
        bool is_sound = !seen.was_copied && !seen.is_missing[TIER_PAUSE_PROBES];
        if (ends_coverage)
            end_coverage(instance,
                         is_sound ? horizon_ns : MIN(horizon_ns, instance->presence.sound_ns));
    }
}

void arming_spare_code(struct arming *arming)
{
    bool was_spared = arming->spares_code;
    arming->spares_code = true;
    arming->settlings_left = 0;
    take_out(&arming->command_stalls);
    FOR_EACH_INSTANCE (arming, instance) {
        if (instance->stalls || instance->has_uprobes)
            drop_uprobes(instance);
    }
    if (was_spared || !arming->has_started)
        return;
    check_all(arming, true);
    arming_stop(arming);
    check_all(arming, false);
    g_autoptr(GError) error = NULL;
    if (!arm_breakpoints(arming, &error))
        note(arming, NULL, &note_pauses_no_probes_partly, error);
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
    struct instance *added = g_new(struct instance, 1);
    *added = (struct instance){arming, process, {process, arming->options.plan->binary, bias}};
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
    if (is_probed && instance->presence.bias != mapping->bias) {
        drop_own(instance);
        instance->presence.bias = mapping->bias;
        arm_own(instance);
    }
    presence_suspect(&instance->presence);
    if (is_probed && mapping->is_moved && arming->spares_code)
        drop_uprobes(instance);
    else if (is_probed && mapping->is_moved)
        arming_spare_code(arming);
    return is_first;
}

void arming_suspect(struct arming *arming, const struct live_process *process)
{
    struct instance *instance = g_hash_table_lookup(arming->instances, process);
    if (!instance)
        return;
    presence_suspect(&instance->presence);
    adopt_command(instance);
}

void arming_fork(struct arming *arming, struct live_process *process)
{
    const struct instance *origin = g_hash_table_lookup(arming->instances, process->origin);
    if (origin)
        add_instance(arming, process, origin->presence.bias);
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

static enum tier find_failure(struct instance *instance, const struct probes *rare,
                              const struct probes *frequent, int64_t now_ns)
{
    const struct arming_options *options = &instance->arming->options;
    const bool is_on[TIER_COUNT] = {
        [TIER_PAUSE_PROBES] = probes_since_ns(rare, instance->process) != NONE,
        [TIER_FREQUENT_PROBES] = probes_since_ns(frequent, instance->process) != NONE};
    return presence_poll(&instance->presence, options->plan->actions, is_on, now_ns,
                         session_horizon_ns(options->session));
}

// Samples stand in for them.
static void drop_frequent(struct arming *arming)
{
    int64_t horizon_ns = session_horizon_ns(arming->options.session);
    FOR_EACH_INSTANCE (arming, instance) {
        tell(instance, TIER_FREQUENT_PROBES, false, instance->presence.missed_ns ? 0 : horizon_ns);
        presence_restart(&instance->presence);
    }
    take_out(&arming->frequent);
}

void arming_tick(struct arming *arming, int64_t now_ns)
{
    bool has_failed[TIER_COUNT + 1] = {false};
    FOR_EACH_INSTANCE (arming, instance) {
        settle(instance);
        const struct probes *pauses = instance->has_uprobes ? instance->own : NULL;
        if ((instance->stalls || pauses) &&
            find_failure(instance, pauses, instance->stalls, now_ns) != TIER_COUNT)
            drop_uprobes(instance);
        else if (!arming->spares_code)
            has_failed[find_failure(instance, arming->rare, arming->frequent, now_ns)] = true;
    }
    if (has_failed[TIER_PAUSE_PROBES])
        arming_spare_code(arming);
    else if (has_failed[TIER_FREQUENT_PROBES])
        drop_frequent(arming);
}

int64_t arming_since_ns(const struct arming *arming, const struct live_process *process,
                        enum tier tier)
{
    return probes_since_ns(tier == TIER_PAUSE_PROBES ? arming->rare : arming->frequent, process);
}
