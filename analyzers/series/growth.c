#include "analyzers/series/growth.h"

#include "analyzers/words.h"

#include <math.h>

static void add_scaled(struct tally *sum, const struct tally *part, double factor)
{
    g_autoptr(GArray) shares = tally_shares(part);
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        tally_add(sum, share.id, llround(factor * (double)share.ns));
    }
}

static int compare_calls(gconstpointer left, gconstpointer right)
{
    const struct grown_call *a = left, *b = right;
    return (a->ns < b->ns) - (a->ns > b->ns);
}

static bool in_kernel(const struct recording *recording, uint32_t stack_id)
{
    const struct frame *leaf = &recording->frames[recording->stacks[stack_id].frame_id];
    return stack_id && recording->modules[leaf->module_id].kind == MODULE_KERNEL;
}

// The innermost kernel function that two thirds of the time lies under. The busiest leaf would
// often be just the place where interrupts come back on.
static uint32_t kernel_symbol(const struct recording *recording, const struct tally *stacks)
{
    g_autoptr(GArray) shares = tally_shares(stacks);
    g_autoptr(Tally) under = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        for (uint32_t id = share.id; in_kernel(recording, id); id = recording->stacks[id].parent_id)
            tally_add(under, stack_leaf(recording, id), share.ns);
    }
    uint32_t id = tally_total(stacks) > 0 ? g_array_index(shares, struct share, 0).id : 0;
    for (; in_kernel(recording, id); id = recording->stacks[id].parent_id)
        if (3 * tally_get(under, stack_leaf(recording, id)) >= 2 * tally_total(stacks))
            return stack_leaf(recording, id);
    return 0;
}

// `change` is by stack id, and has losses too: they cancel the gains of stacks that read alike.
static GArray *gather_calls(const struct recording *recording, const struct tally *change)
{
    GArray *calls = g_array_new(false, true, sizeof(struct grown_call));
    g_autoptr(GPtrArray) kernel_stacks = g_ptr_array_new_with_free_func((GDestroyNotify)tally_free);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) shares = tally_stacks(change, recording);
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        g_autofree char *words = words_stack(recording, share.id);
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, words));
        if (!place) {
            g_array_append_vals(calls, &(struct grown_call){share.id}, 1);
            g_ptr_array_add(kernel_stacks, tally_new());
            place = calls->len;
            g_hash_table_insert(places, g_steal_pointer(&words), GUINT_TO_POINTER(place));
        }
        g_array_index(calls, struct grown_call, place - 1).ns += share.ns;
        if (in_kernel(recording, share.id))
            tally_add(kernel_stacks->pdata[place - 1], share.id, share.ns);
    }
    for (guint i = 0; i < calls->len; i++) {
        struct grown_call *call = &g_array_index(calls, struct grown_call, i);
        call->kernel_ns = tally_total(kernel_stacks->pdata[i]);
        call->kernel_symbol = kernel_symbol(recording, kernel_stacks->pdata[i]);
    }
    g_array_sort(calls, compare_calls);
    return calls;
}

struct growth *growth_new(const struct recording *recording, const struct tally *before,
                          double factor, const struct tally *after)
{
    g_autoptr(Tally) change = tally_new();
    add_scaled(change, after, 1);
    if (before)
        add_scaled(change, before, -factor);

    struct growth *growth = g_new(struct growth, 1);
    *growth = (struct growth){gather_calls(recording, change), tally_sites(change, recording)};
    guint calls = 0, sites = 0;
    for (; calls < growth->calls->len; calls++) {
        struct grown_call *call = &g_array_index(growth->calls, struct grown_call, calls);
        if (call->ns <= 0)
            break;
        call->kernel_ns = CLAMP(call->kernel_ns, 0, call->ns);
        growth->total_ns += call->ns;
    }
    while (sites < growth->sites->len && g_array_index(growth->sites, struct share, sites).ns > 0)
        sites++;
    g_array_set_size(growth->calls, calls);
    g_array_set_size(growth->sites, sites);
    return growth;
}

void growth_free(struct growth *growth)
{
    if (!growth)
        return;
    g_array_unref(growth->calls);
    g_array_unref(growth->sites);
    g_free(growth);
}

GPtrArray *growth_facts(const struct recording *recording, const struct growth *growth,
                        int64_t whole_ns)
{
    enum { MOST_TOLD = 3 };
    GPtrArray *facts = facts_new();
    for (guint i = 0; i < MIN(growth->calls->len, MOST_TOLD); i++) {
        const struct grown_call *call = &g_array_index(growth->calls, struct grown_call, i);
        if (i > 0 && call->ns < whole_ns / 10)
            break;
        bool in_kernel = call->kernel_ns > call->ns / 2;
        const char *kernel_symbol =
            in_kernel && call->kernel_symbol ? recording->symbols[call->kernel_symbol].name : NULL;
        g_ptr_array_add(facts, FACT("call", figure_stack("stack", call->stack_id),
                                    figure_share("share", MIN(call->ns, whole_ns), whole_ns),
                                    figure_flag("in_kernel", in_kernel),
                                    figure_text("kernel_symbol", kernel_symbol)));
    }
    return facts;
}
