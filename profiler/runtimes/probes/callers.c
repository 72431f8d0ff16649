#include "profiler/runtimes/probes/callers.h"

#include "profiler/runtimes/probes/landings.h"

#define SET_LIMIT 16

struct callers {
    const struct probe_plan *plan;
    struct probes *(*arm)(void *data, struct binary *caller, const GArray *actions);
    void *data;
    GPtrArray *sets;     // struct probes
    GHashTable *returns; // from landings_new
};

struct callers *callers_new(const struct probe_plan *plan,
                            struct probes *(*arm)(void *data, struct binary *caller,
                                                  const GArray *actions),
                            void *data)
{
    struct callers callers = {plan, arm, data,
                              g_ptr_array_new_with_free_func((GDestroyNotify)probes_free),
                              landings_new(plan)};
    return g_memdup2(&callers, sizeof callers);
}

void callers_free(struct callers *callers)
{
    g_ptr_array_unref(callers->sets);
    g_hash_table_unref(callers->returns);
    g_free(callers);
}

void callers_disarm(struct callers *callers)
{
    for (guint i = 0; i < callers->sets->len; i++)
        probes_disarm(callers->sets->pdata[i]);
    g_ptr_array_set_size(callers->sets, 0);
}

static void add(struct callers *callers, struct binary *caller, const GArray *actions)
{
    if (actions->len == 0 || callers->sets->len == SET_LIMIT)
        return;
    struct probes *probes = callers->arm(callers->data, caller, actions);
    if (probes)
        g_ptr_array_add(callers->sets, probes);
}

void callers_foresee(struct callers *callers, struct binary *caller)
{
    g_autoptr(GArray) actions = landings_foresee(callers->returns, callers->plan, caller);
    add(callers, caller, actions);
}

void callers_learn(struct callers *callers, const struct firing *firing)
{
    if (firing->action->act != ACT_BEGIN || !firing->action->escapes || firing->capture)
        return;
    const struct mapping *mapping = space_find(firing->thread->process->space, firing->link);
    if (!mapping || !mapping->binary)
        return;
    g_autoptr(GArray) actions = landings_learn(callers->returns, firing->action, mapping->binary,
                                               firing->link - mapping->bias);
    add(callers, mapping->binary, actions);
}
