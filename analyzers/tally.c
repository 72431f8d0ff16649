#include "analyzers/tally.h"

struct tally {
    GArray *shares;     // struct share, in order of arrival
    GHashTable *places; // id -> its position in `shares`, plus one
    int64_t total_ns;
};

struct tally *tally_new(void)
{
    struct tally *tally = g_new(struct tally, 1);
    *tally = (struct tally){g_array_new(false, false, sizeof(struct share)),
                            g_hash_table_new(NULL, NULL), 0};
    return tally;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    g_array_unref(tally->shares);
    g_hash_table_unref(tally->places);
    g_free(tally);
}

void tally_add(struct tally *tally, uint32_t id, int64_t ns)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(tally->places, GUINT_TO_POINTER(id)));
    if (!place) {
        g_array_append_vals(tally->shares, &(struct share){id, 0}, 1);
        place = tally->shares->len;
        g_hash_table_insert(tally->places, GUINT_TO_POINTER(id), GUINT_TO_POINTER(place));
    }
    g_array_index(tally->shares, struct share, place - 1).ns += ns;
    tally->total_ns += ns;
}

int64_t tally_get(const struct tally *tally, uint32_t id)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(tally->places, GUINT_TO_POINTER(id)));
    return place ? g_array_index(tally->shares, struct share, place - 1).ns : 0;
}

void tally_spread(struct tally *tally, const struct tally *weights, int64_t ns)
{
    // Rounding the running sum, and not each part, loses nothing.
    int64_t weighed = 0, given_ns = 0;
    for (guint i = 0; ns > 0 && weights->total_ns > 0 && i < weights->shares->len; i++) {
        struct share weight = g_array_index(weights->shares, struct share, i);
        weighed += weight.ns;
        int64_t due_ns = (int64_t)((__int128)ns * weighed / weights->total_ns);
        if (due_ns != given_ns)
            tally_add(tally, weight.id, due_ns - given_ns);
        given_ns = due_ns;
    }
}

int64_t tally_total(const struct tally *tally)
{
    return tally->total_ns;
}

size_t tally_count(const struct tally *tally)
{
    return tally->shares->len;
}

static int compare_shares(gconstpointer left, gconstpointer right)
{
    const struct share *a = left, *b = right;
    if (a->ns != b->ns)
        return a->ns < b->ns ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

GArray *tally_shares(const struct tally *tally)
{
    GArray *shares = g_array_copy(tally->shares);
    g_array_sort(shares, compare_shares);
    return shares;
}

GHashTable *stack_readings_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

uint32_t stack_first_alike(GHashTable *readings, const struct recording *recording,
                           uint32_t stack_id)
{
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_id, symbols);
    uint32_t *ids = (uint32_t *)symbols->data;
    for (guint i = 0; i < symbols->len; i++)
        ids[i] = recording->symbols[ids[i]].canonical;

    g_autoptr(GBytes) names = g_bytes_new(ids, symbols->len * sizeof *ids);
    void *first;
    if (g_hash_table_lookup_extended(readings, names, NULL, &first))
        return GPOINTER_TO_UINT(first);
    g_hash_table_insert(readings, g_steal_pointer(&names), GUINT_TO_POINTER(stack_id));
    return stack_id;
}

GArray *tally_stacks(const struct tally *stacks, const struct recording *recording)
{
    g_autoptr(GArray) shares = tally_shares(stacks);
    g_autoptr(GHashTable) readings = stack_readings_new();
    g_autoptr(Tally) merged = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        tally_add(merged, stack_first_alike(readings, recording, share.id), share.ns);
    }
    return tally_shares(merged);
}

GArray *tally_sites(const struct tally *stacks, const struct recording *recording)
{
    g_autoptr(Tally) sites = tally_new();
    for (guint i = 0; i < stacks->shares->len; i++) {
        struct share share = g_array_index(stacks->shares, struct share, i);
        tally_add(sites, stack_site(recording, share.id), share.ns);
    }
    return tally_shares(sites);
}

uint32_t tally_stack_of_site(const struct tally *stacks, const struct recording *recording,
                             uint32_t site)
{
    g_autoptr(Tally) of_site = tally_new();
    for (guint i = 0; i < stacks->shares->len; i++) {
        struct share share = g_array_index(stacks->shares, struct share, i);
        if (stack_site(recording, share.id) == site)
            tally_add(of_site, share.id, share.ns);
    }
    g_autoptr(GArray) shares =
        of_site->shares->len > 1 ? tally_stacks(of_site, recording) : tally_shares(of_site);
    return shares->len ? g_array_index(shares, struct share, 0).id : 0;
}

struct share tally_leader(const struct tally *stacks, const struct recording *recording)
{
    g_autoptr(GArray) sites = tally_sites(stacks, recording);
    if (sites->len == 0)
        return (struct share){0};
    struct share site = g_array_index(sites, struct share, 0);
    return (struct share){tally_stack_of_site(stacks, recording, site.id), site.ns};
}

static int compare_symbol_times(gconstpointer left, gconstpointer right)
{
    const struct symbol_time *a = left, *b = right;
    if (a->self_ns != b->self_ns)
        return a->self_ns < b->self_ns ? 1 : -1;
    return compare_shares(&(struct share){a->symbol_id, a->total_ns},
                          &(struct share){b->symbol_id, b->total_ns});
}

GArray *tally_symbols(const struct tally *stacks, const struct recording *recording)
{
    g_autofree struct symbol_time *times = g_new0(struct symbol_time, recording->symbol_count);
    // By symbol: the last stack that it was counted in, plus one.
    g_autofree guint *counted = g_new0(guint, recording->symbol_count);
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < stacks->shares->len; i++) {
        struct share share = g_array_index(stacks->shares, struct share, i);
        recording_stack_symbols(recording, share.id, symbols);
        for (guint depth = 0; depth < symbols->len; depth++) {
            uint32_t id = recording->symbols[g_array_index(symbols, uint32_t, depth)].canonical;
            if (depth == 0)
                times[id].self_ns += share.ns;
            if (counted[id] != i + 1)
                times[id].total_ns += share.ns;
            counted[id] = i + 1;
        }
    }

    GArray *result = g_array_new(false, false, sizeof(struct symbol_time));
    for (uint32_t id = 0; id < recording->symbol_count; id++) {
        times[id].symbol_id = id;
        if (times[id].total_ns > 0)
            g_array_append_val(result, times[id]);
    }
    g_array_sort(result, compare_symbol_times);
    return result;
}

static const struct frame *leaf_frame(const struct recording *recording, uint32_t stack_id)
{
    return &recording->frames[recording->stacks[stack_id].frame_id];
}

uint32_t stack_leaf(const struct recording *recording, uint32_t stack_id)
{
    uint32_t first_name = leaf_frame(recording, stack_id)->first_name;
    return recording->symbols[recording->frame_names[first_name].symbol_id].canonical;
}

uint32_t stack_site(const struct recording *recording, uint32_t stack_id)
{
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id) {
        const struct frame *frame = leaf_frame(recording, id);
        for (uint32_t i = 0; i < frame->name_count; i++) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            if (symbol_is_own(recording, symbol_id))
                return recording->symbols[symbol_id].canonical;
        }
    }
    return stack_leaf(recording, stack_in_user_space(recording, stack_id));
}

uint32_t stack_in_user_space(const struct recording *recording, uint32_t stack_id)
{
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id)
        if (recording->modules[leaf_frame(recording, id)->module_id].kind != MODULE_KERNEL)
            return id;
    return stack_id;
}

bool stack_has_generated_code(const struct recording *recording, uint32_t stack_id)
{
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id)
        if (recording->modules[leaf_frame(recording, id)->module_id].kind == MODULE_JIT)
            return true;
    return false;
}

bool symbol_is_own(const struct recording *recording, uint32_t symbol_id)
{
    uint32_t roles = recording->symbols[symbol_id].roles;
    return symbol_id && (roles & ROLE_BIT(ROLE_OWN) || !(roles & ROLE_BIT(ROLE_RUNTIME)));
}

const char *stack_syscall(const struct recording *recording, uint32_t stack_id)
{
    static const char *const entries[] = {"__x64_sys_", "__arm64_sys_", "__se_sys_", "__do_sys_",
                                          "ksys_"};
    const char *syscall = NULL;
    uint32_t user_id = stack_in_user_space(recording, stack_id);
    for (uint32_t id = stack_id; id != user_id; id = recording->stacks[id].parent_id) {
        const char *name = recording->symbols[stack_leaf(recording, id)].name;
        for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
            syscall = g_str_has_prefix(name, entries[i]) ? name + strlen(entries[i]) : syscall;
    }
    return syscall;
}

bool symbol_is_unnamed_jit(const struct recording *recording, uint32_t symbol_id)
{
    const struct symbol *symbol = &recording->symbols[symbol_id];
    const struct module *module = &recording->modules[symbol->module_id];
    return module->kind == MODULE_JIT && g_str_has_prefix(symbol->name, module->path);
}

uint32_t stack_function(const struct recording *recording, uint32_t stack_id)
{
    const struct frame *frame = leaf_frame(recording, stack_id);
    uint32_t symbol_id =
        recording->frame_names[frame->first_name + frame->name_count - 1].symbol_id;
    return recording->symbols[symbol_id].canonical;
}
