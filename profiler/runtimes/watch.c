#include "profiler/runtimes/watch.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/misses.h"
#include "profiler/runtimes/probes/landings.h"
#include "profiler/runtimes/standins.h"

#include <sys/stat.h>

#define USER_STACK_BYTES 8192
#define IDLE_LIMIT 16    // armed binaries that no process maps
#define DULL_LIMIT 4096  // remembered binaries with nothing to watch
#define LANDING_LIMIT 16 // for each binary

struct watch {
    struct watch_options options;
    struct writer *writer;
    struct tracefs *tracefs; // NULL if there can be no probes
    GError *no_tracefs;      // and why
    GHashTable *examined;    // from a file's identity to its struct watched, or to NULL
    GPtrArray *watched;      // oldest first
    bool has_started;
};

static void watched_free(void *data)
{
    struct watched *watched = data;
    probes_free(watched->rare);
    probes_free(watched->frequent);
    g_ptr_array_unref(watched->landings);
    g_hash_table_unref(watched->returns);
    plan_free(watched->plan);
    g_free(watched->limit);
    g_free(watched);
}

struct watch *watch_new(const struct watch_options *options)
{
    struct watch *watch = g_new(struct watch, 1);
    *watch = (struct watch){
        .options = *options,
        .writer = session_writer(options->session),
        .examined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .watched = g_ptr_array_new_with_free_func(watched_free),
    };
    watch->tracefs = tracefs_open(&watch->no_tracefs);
    return watch;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    g_ptr_array_unref(watch->watched);
    g_hash_table_unref(watch->examined);
    tracefs_free(watch->tracefs);
    g_clear_error(&watch->no_tracefs);
    g_free(watch);
}

static void on_fired(void *data, const struct firing *firing);

static void on_toggled(void *data, enum tier tier, bool on, int64_t time_ns)
{
    struct watched *watched = data;
    const struct watch_options *options = &watched->watch->options;
    options->toggled(options->data, watched, tier, on, time_ns);
}

static struct probes_options probes_options_for(struct watched *watched, const GArray *actions)
{
    return (struct probes_options){
        .binary = watched->plan->binary,
        .actions = actions,
        .tasks = plan_find(watched->plan, DIRECTIVE_TASKS),
        .tier = directive_tier(g_array_index(actions, struct action, 0).directive),
        .fired = on_fired,
        .data = watched,
    };
}

static void arm_landings(struct watched *watched, struct binary *caller, const GArray *actions)
{
    if (actions->len == 0 || watched->landings->len == LANDING_LIMIT)
        return;
    struct probes_options options = probes_options_for(watched, actions);
    options.binary = caller;
    struct probes *probes =
        probes_arm(watched->watch->options.session, watched->watch->tracefs, &options, NULL);
    if (probes)
        g_ptr_array_add(watched->landings, probes);
}

static void learn_landing(struct watched *watched, const struct firing *firing)
{
    const struct mapping *mapping = space_find(firing->thread->process->space, firing->link);
    if (!mapping || !mapping->binary)
        return;
    g_autoptr(GArray) actions = landings_learn(watched->returns, firing->action, mapping->binary,
                                               firing->link - mapping->bias);
    arm_landings(watched, mapping->binary, actions);
}

static void on_fired(void *data, const struct firing *firing)
{
    struct watched *watched = data;
    const struct watch_options *options = &watched->watch->options;
    options->fired(options->data, watched, firing);
    if (firing->action->act == ACT_BEGIN && firing->action->escapes && !firing->capture)
        learn_landing(watched, firing);
}

// NULL with no error if the plan has nothing for that tier.
static struct probes *arm_tier(struct watched *watched, enum tier tier, GError **error)
{
    struct watch *watch = watched->watch;
    g_autoptr(GArray) actions = g_array_new(false, false, sizeof(struct action));
    for (guint i = 0; i < watched->plan->actions->len; i++) {
        const struct action *action = &g_array_index(watched->plan->actions, struct action, i);
        if (directive_tier(action->directive) == tier)
            g_array_append_vals(actions, action, 1);
    }
    if (actions->len == 0)
        return NULL;
    if (!watch->tracefs) {
        g_propagate_error(error, g_error_copy(watch->no_tracefs));
        return NULL;
    }
    struct probes_options options = probes_options_for(watched, actions);
    options.toggled = on_toggled;
    options.stack_bytes = watched->runtime ? watched->runtime->stack_bytes : 0;
    if (watch->options.user && tier == TIER_PAUSE_PROBES)
        options.stack_bytes = MAX(options.stack_bytes, USER_STACK_BYTES);
    return probes_arm(watch->options.session, watch->tracefs, &options, error);
}

static uint32_t sampled_sources(const struct watched *watched)
{
    const struct watch *watch = watched->watch;
    bool probes_pauses = watched->rare && plan_find(watched->plan, DIRECTIVE_PAUSE);
    uint32_t sources =
        watched->runtime ? standins_find(watched->plan, watched->runtime, probes_pauses) : 0;
    if (!watched->rare && watch->options.user &&
        user_pause_write_rules(watch->options.user, watched->plan->binary, watch->writer))
        sources |= 1U << SOURCE_PAUSES;
    return sources;
}

static void arm(struct watched *watched)
{
    g_autoptr(GError) error = NULL;
    watched->rare = arm_tier(watched, TIER_PAUSE_PROBES, &error);
    if (!error)
        watched->frequent = arm_tier(watched, TIER_FREQUENT_PROBES, NULL);
    watched->sampled = sampled_sources(watched);

    if (!error && watched->watch->no_tracefs && watched->sampled >> SOURCE_PAUSES & 1)
        error = g_error_copy(watched->watch->no_tracefs);
    watched->limit = standins_limit(watched->plan, watched->runtime, watched->sampled, error);
    if (watched->runtime && watched->runtime->is_users && !error)
        misses_note(watched->plan, watched->runtime, watched->watch->writer);
}

static const struct runtime *recognise(struct watch *watch, struct probe_plan *plan)
{
    const GPtrArray *runtimes = watch->options.runtimes;
    for (guint i = 0; i < runtimes->len; i++) {
        const struct runtime *runtime = runtimes->pdata[i];
        bool is_marked = lookup_is_runtime(plan->binary, runtime);
        if (!is_marked && !watch->options.is_forced)
            continue;
        plan_add_runtime(plan, runtime, watch->tracefs);
        if (is_marked || plan->actions->len)
            return runtime;
        g_ptr_array_set_size(plan->in_force, 0);
    }
    return NULL;
}

static struct watched *examine(struct watch *watch, struct binary *binary)
{
    struct probe_plan *plan = plan_new(binary);
    const struct runtime *runtime = recognise(watch, plan);
    struct user_pause *user = watch->options.user;
    if (!(user && user_pause_plan(user, plan, watch->tracefs)) && !runtime) {
        plan_free(plan);
        return NULL;
    }
    struct watched *watched = g_new(struct watched, 1);
    *watched = (struct watched){
        .plan = plan,
        .runtime = runtime,
        .watch = watch,
        .landings = g_ptr_array_new_with_free_func((GDestroyNotify)probes_free),
        .returns = landings_new(plan),
    };
    g_ptr_array_add(watch->watched, watched);
    if (watch->has_started)
        arm(watched);
    return watched;
}

static gboolean has_value(void *key G_GNUC_UNUSED, void *value, void *wanted)
{
    return value == wanted;
}

struct watched *watch_examine(struct watch *watch, struct binary *binary)
{
    struct stat file;
    if (fstat(binary_fd(binary), &file) != 0)
        return NULL;
    g_autofree char *identity =
        g_strdup_printf("%ju %ju %jd %jd.%ld", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                        (intmax_t)file.st_size, (intmax_t)file.st_mtime, file.st_mtim.tv_nsec);
    void *watched;
    if (g_hash_table_lookup_extended(watch->examined, identity, NULL, &watched))
        return watched;
    if (g_hash_table_size(watch->examined) >= DULL_LIMIT + watch->watched->len)
        g_hash_table_foreach_remove(watch->examined, has_value, NULL);
    watched = examine(watch, binary);
    g_hash_table_insert(watch->examined, g_steal_pointer(&identity), watched);
    return watched;
}

void watch_start(struct watch *watch, const GPtrArray *binaries)
{
    watch->has_started = true;
    for (guint i = 0; i < watch->watched->len; i++) {
        struct watched *watched = watch->watched->pdata[i];
        arm(watched);
        for (guint j = 0; watched->rare && j < binaries->len; j++) {
            g_autoptr(GArray) actions =
                landings_foresee(watched->returns, watched->plan, binaries->pdata[j]);
            arm_landings(watched, binaries->pdata[j], actions);
        }
    }
}

int64_t watched_since_ns(const struct watched *watched, enum tier tier)
{
    const struct probes *probes = tier == TIER_PAUSE_PROBES ? watched->rare : watched->frequent;
    return probes ? probes_since_ns(probes) : NONE;
}

static void retire(struct watch *watch, guint index)
{
    struct watched *watched = watch->watched->pdata[index];
    probes_disarm(watched->rare);
    probes_disarm(watched->frequent);
    for (guint i = 0; i < watched->landings->len; i++)
        probes_disarm(watched->landings->pdata[i]);
    g_hash_table_foreach_remove(watch->examined, has_value, watched);
    g_ptr_array_remove_index(watch->watched, index);
}

void watch_tidy(struct watch *watch)
{
    unsigned idle = 0;
    for (guint i = watch->watched->len; i-- > 0;) {
        const struct watched *watched = watch->watched->pdata[i];
        // The kernel would put the old offsets' breakpoints into the new contents.
        if (watched->users == 0 && (++idle > IDLE_LIMIT || binary_changed(watched->plan->binary)))
            retire(watch, i);
    }
}
