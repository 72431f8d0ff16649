#include "profiler/runtimes/watch.h"

#include "profiler/host/clock.h"
#include "profiler/host/proc.h"
#include "profiler/runtimes/fallback.h"
#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/misses.h"
#include "profiler/runtimes/probes/breakpoints.h"
#include "profiler/runtimes/probes/movers.h"
#include "profiler/runtimes/probes/plugins.h"

#define USER_STACK_BYTES 8192
#define IDLE_LIMIT 16   // armed binaries that no process maps
#define DULL_LIMIT 4096 // remembered binaries with nothing to watch

struct watch {
    struct watch_options options;
    struct writer *writer;
    struct tracefs *tracefs; // NULL if there can be no probes
    GError *no_tracefs;      // and why
    GHashTable *examined;    // from a file's identity to its struct watched, or to NULL
    GHashTable *movers;      // from a file's identity to its enum mover
    GPtrArray *watched;      // oldest first
    bool has_started;
};

static void watched_free(void *data)
{
    struct watched *watched = data;
    arming_free(watched->arming);
    plan_free(watched->plan);
    g_clear_pointer(&watched->plugins, g_ptr_array_unref);
    g_free(watched->limit.reason);
    g_free(watched);
}

struct watch *watch_new(const struct watch_options *options)
{
    struct watch *watch = g_new(struct watch, 1);
    *watch = (struct watch){
        .options = *options,
        .writer = session_writer(options->session),
        .examined = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .movers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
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
    g_hash_table_unref(watch->movers);
    tracefs_free(watch->tracefs);
    g_clear_error(&watch->no_tracefs);
    g_free(watch);
}

static struct watched *find_watched(const struct watch *watch, struct binary *binary)
{
    const char *identity = binary_identity(binary);
    return identity ? g_hash_table_lookup(watch->examined, identity) : NULL;
}

static enum mover mover_of(struct watch *watch, struct binary *binary)
{
    const char *identity = binary_identity(binary);
    void *known;
    if (!identity)
        return MOVER_NONE;
    if (g_hash_table_lookup_extended(watch->movers, identity, NULL, &known))
        return GPOINTER_TO_INT(known);
    if (g_hash_table_size(watch->movers) >= DULL_LIMIT)
        g_hash_table_remove_all(watch->movers);
    // The libraries of runtimes make such calls for their heaps and compiled code.
    const struct watched *watched = g_hash_table_lookup(watch->examined, identity);
    bool is_familiar = watched && watched->runtime && !binary_is_program(binary);
    enum mover mover = movers_judge(binary, !is_familiar);
    g_hash_table_insert(watch->movers, g_strdup(identity), GINT_TO_POINTER(mover));
    return mover;
}

static bool is_probed(const struct watched *watched)
{
    return watched->watch->tracefs && watched->plan->actions->len;
}

// A runtime that moves its own code is not taken to move that of others.
static bool moves_others(struct watch *watch, struct binary *binary)
{
    const struct watched *watched = find_watched(watch, binary);
    return !(watched && watched->runtime) && mover_of(watch, binary) == MOVER_OF_ANY;
}

// The lesser suspicion is acted on only where that loses nothing.
static bool moves_itself(const struct watched *watched)
{
    enum mover mover = mover_of(watched->watch, watched->plan->binary);
    if (mover == MOVER_OF_ANY || watched->runtime)
        return mover == MOVER_OF_ANY;
    if (mover == MOVER_NONE && !movers_may_read_own(watched->plan->binary))
        return false;
    bool is_whole = false;
    g_autoptr(GArray) actions = breakpoints_choose(watched->plan, &is_whole, NULL);
    return actions && is_whole;
}

static bool may_alter(void *data, struct binary *caller)
{
    return mover_of(((struct watched *)data)->watch, caller) <= MOVER_OF_OWN;
}

static void on_toggled(void *data, struct live_process *process, enum tier tier, bool on,
                       int64_t time_ns)
{
    struct watched *watched = data;
    const struct watch_options *options = &watched->watch->options;
    options->toggled(options->data, watched, process, tier, on, time_ns);
}

static void on_fired(void *data, const struct firing *firing)
{
    struct watched *watched = data;
    const struct watch_options *options = &watched->watch->options;
    options->fired(options->data, watched, firing);
}

static uint32_t sampled_sources(const struct watched *watched, bool has_probes)
{
    const struct watch *watch = watched->watch;
    bool probes_pauses = has_probes && plan_find(watched->plan, DIRECTIVE_PAUSE);
    uint32_t sources =
        watched->runtime ? fallback_find(watched->plan, watched->runtime, probes_pauses) : 0;
    if (!has_probes && watch->options.user &&
        user_pause_write_rules(watch->options.user, watched->plan->binary, watch->writer))
        sources |= 1U << SOURCE_PAUSES;
    return sources;
}

static void arm(struct watched *watched)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) pauses = plan_actions_of(watched->plan, TIER_PAUSE_PROBES);
    if (is_probed(watched) && mover_of(watched->watch, watched->plan->binary) == MOVER_AT_START)
        arming_spare_start(watched->arming);
    else if (is_probed(watched) && moves_itself(watched))
        arming_spare_code(watched->arming);
    if (is_probed(watched))
        arming_start(watched->arming, &error);
    else if (pauses->len)
        error = g_error_copy(watched->watch->no_tracefs);
    watched->is_armed = true;
    watched->sampled = sampled_sources(watched, pauses->len && !error);

    if (!error && watched->watch->no_tracefs && watched->sampled >> SOURCE_PAUSES & 1)
        error = g_error_copy(watched->watch->no_tracefs);
    watched->limit = fallback_limit(watched->plan, watched->runtime, watched->sampled, error);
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
    *watched = (struct watched){.plan = plan, .runtime = runtime, .watch = watch};
    watched->plugins = runtime ? NULL : plugins_named_in(binary);
    uint32_t stack_bytes = runtime ? runtime->stack_bytes : 0;
    watched->arming =
        arming_new(&(struct arming_options){watch->options.session,
                                            {watch->tracefs, watch->options.anchorage},
                                            plan,
                                            stack_bytes,
                                            MAX(stack_bytes, user ? USER_STACK_BYTES : 0),
                                            on_fired,
                                            on_toggled,
                                            may_alter,
                                            watched});
    g_ptr_array_add(watch->watched, watched);
    return watched;
}

static gboolean has_value(void *key G_GNUC_UNUSED, void *value, void *wanted)
{
    return value == wanted;
}

struct watched *watch_examine(struct watch *watch, struct binary *binary)
{
    const char *identity = binary_identity(binary);
    if (!identity)
        return NULL;
    void *watched;
    if (g_hash_table_lookup_extended(watch->examined, identity, NULL, &watched))
        return watched;
    if (g_hash_table_size(watch->examined) >= DULL_LIMIT + watch->watched->len)
        g_hash_table_foreach_remove(watch->examined, has_value, NULL);
    watched = examine(watch, binary);
    g_hash_table_insert(watch->examined, g_strdup(identity), watched);
    return watched;
}

// A library can move code as soon as it is loaded, long before we hear of that.
static bool may_load_mover(const struct watched *watched, pid_t pid, const char *command_line)
{
    g_autoptr(GPtrArray) libraries =
        plugins_open(pid, watched->plan->binary, watched->plugins, command_line);
    for (guint i = 0; i < libraries->len; i++)
        if (moves_others(watched->watch, libraries->pdata[i]))
            return true;
    return false;
}

static bool has_mover(const struct watched *watched, const struct live_process *process)
{
    const struct mapping *mapping;
    for (size_t i = 0; (mapping = space_mapping(process->space, i)); i++)
        if (mapping->binary && moves_others(watched->watch, mapping->binary))
            return true;
    g_autofree char *command_line = proc_command_line((pid_t)process->row.pid);
    return may_load_mover(watched, (pid_t)process->row.pid, command_line);
}

struct watched *watch_map(struct watch *watch, struct live_process *process,
                          const struct mapping *mapping)
{
    struct watched *own = mapping->binary ? watch_examine(watch, mapping->binary) : NULL;
    for (guint i = 0; i < watch->watched->len; i++) {
        struct watched *other = watch->watched->pdata[i];
        if (other == own || !arming_has(other->arming, process))
            continue;
        arming_suspect(other->arming, process);
        if (mapping->binary && moves_others(watch, mapping->binary))
            arming_spare_code(other->arming);
    }
    if (own && is_probed(own) && arming_map(own->arming, process, mapping) &&
        has_mover(own, process))
        arming_spare_code(own->arming);
    if (own && !own->is_armed && watch->has_started)
        arm(own);
    return own;
}

void watch_begin_process(struct watch *watch, struct live_process *process)
{
    for (guint i = 0; i < watch->watched->len; i++)
        arming_fork(((struct watched *)watch->watched->pdata[i])->arming, process);
}

void watch_end_process(struct watch *watch, const struct live_process *process)
{
    for (guint i = 0; i < watch->watched->len; i++)
        arming_drop(((struct watched *)watch->watched->pdata[i])->arming, process);
}

// Which of a command's binaries will share a process is not known, but two programs will not.
static bool expects_mover(struct watched *watched, const GPtrArray *binaries)
{
    for (guint i = 0; !watched->users && is_probed(watched) && i < binaries->len; i++)
        if (!(binary_is_program(watched->plan->binary) && binary_is_program(binaries->pdata[i])) &&
            moves_others(watched->watch, binaries->pdata[i]))
            return true;
    struct session *session = watched->watch->options.session;
    if (!is_probed(watched) || !session_awaits_exec(session))
        return false;
    g_autofree char *command_line = g_strjoinv(" ", session_options(session)->command);
    return may_load_mover(watched, session_pid(session), command_line);
}

void watch_start(struct watch *watch, const GPtrArray *binaries)
{
    watch->has_started = true;
    for (guint i = 0; i < watch->watched->len; i++) {
        struct watched *watched = watch->watched->pdata[i];
        if (expects_mover(watched, binaries))
            arming_spare_code(watched->arming);
        arm(watched);
        const struct profiler_options *user = session_options(watch->options.session);
        if (user->command && is_probed(watched) &&
            movers_will_stay(watched->plan->binary, user->command))
            arming_trust_command(watched->arming);
        for (guint j = 0; j < binaries->len; j++)
            arming_foresee(watched->arming, binaries->pdata[j]);
    }
}

int64_t watched_since_ns(const struct watched *watched, const struct live_process *process,
                         enum tier tier)
{
    return arming_since_ns(watched->arming, process, tier);
}

static void retire(struct watch *watch, guint index)
{
    struct watched *watched = watch->watched->pdata[index];
    arming_stop(watched->arming);
    g_hash_table_foreach_remove(watch->examined, has_value, watched);
    g_ptr_array_remove_index(watch->watched, index);
}

void watch_tidy(struct watch *watch)
{
    unsigned idle = 0;
    for (guint i = watch->watched->len; i-- > 0;) {
        const struct watched *watched = watch->watched->pdata[i];
        arming_tick(watched->arming, clock_now_ns());
        // The kernel would put the old offsets' breakpoints into the new contents.
        if (watched->users == 0 && (++idle > IDLE_LIMIT || binary_changed(watched->plan->binary)))
            retire(watch, i);
    }
}
