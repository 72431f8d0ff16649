#include "analyzers/pictures/flames.h"

#include "analyzers/pauses/attribution.h"
#include "analyzers/pictures/slices.h"

#include <string.h>

#define FIRST_LEAST_SHARE (1.0 / 4096)

struct flame_input {
    const GArray *edges;
    struct tally **slices; // by stack id
};

struct flame_input *flame_input_new(const GArray *edges)
{
    struct flame_input *input = g_new(struct flame_input, 1);
    *input = (struct flame_input){edges, g_new(struct tally *, edges->len - 1)};
    for (size_t i = 0; i + 1 < edges->len; i++)
        input->slices[i] = tally_new();
    return input;
}

void flame_input_free(struct flame_input *input)
{
    if (!input)
        return;
    for (size_t i = 0; i + 1 < input->edges->len; i++)
        tally_free(input->slices[i]);
    g_free(input->slices);
    g_free(input);
}

void flame_input_add(struct flame_input *input, struct span when, int64_t ns, uint32_t stack_id)
{
    size_t slice = slices_find(input->edges, when.start_ns);
    int64_t length_ns = span_length(when);
    if (length_ns == 0) {
        tally_add(input->slices[slice], stack_id, ns);
        return;
    }
    for (; slice + 1 < input->edges->len; slice++) {
        struct span part = span_clip(when, slices_at(input->edges, slice));
        if (span_length(part) == 0)
            break;
        // As a difference of running totals, so that rounding loses nothing.
        __int128 before = (__int128)ns * (part.start_ns - when.start_ns) / length_ns;
        __int128 after = (__int128)ns * (part.end_ns - when.start_ns) / length_ns;
        tally_add(input->slices[slice], stack_id, after - before);
    }
}

// The tree of every stack in the recording, in which frames that read alike are one call.
struct tree {
    GArray *calls;     // struct flame_call
    uint32_t *call_of; // by stack id
};

static unsigned call_hash(const void *key)
{
    return ((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

static struct tree tree_build(const struct recording *recording)
{
    struct tree tree = {g_array_new(false, true, sizeof(struct flame_call)),
                        g_new(uint32_t, recording->stack_count)};
    const struct flame_call first[] = {
        {0}, {0, CHARGE_UNATTRIBUTED}, {0, CHARGE_STARVED}, {0, CHARGE_FROZEN}};
    g_array_append_vals(tree.calls, first, G_N_ELEMENTS(first));
    g_autoptr(GHashTable) known = g_hash_table_new(call_hash, NULL);
    for (size_t id = 0; id < recording->stack_count; id++) {
        const struct stack *stack = &recording->stacks[id];
        const struct frame *frame = &recording->frames[stack->frame_id];
        uint32_t at = stack->parent_id ? tree.call_of[stack->parent_id] : 0;
        for (size_t i = frame->name_count; i-- > 0;) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            struct flame_call call = {at, recording->symbols[symbol_id].canonical};
            void *key = (void *)((uintptr_t)call.parent << 32 | call.symbol_id);
            at = GPOINTER_TO_UINT(g_hash_table_lookup(known, key));
            if (at == 0) {
                at = tree.calls->len;
                g_array_append_val(tree.calls, call);
                g_hash_table_insert(known, key, GUINT_TO_POINTER(at));
            }
        }
        tree.call_of[id] = at;
    }
    return tree;
}

// One attempt to fit the limits.
struct pruning {
    const struct recording *recording;
    const struct tree *tree;
    struct flames *flames;
    struct flames_limits used;
    int64_t *total_ns; // by the tree's call; all 0 between slices
    uint32_t *kept_as; // by the tree's call: its index in flames.calls, or 0
    GHashTable *named; // the set of symbol ids in flames.calls
};

static const struct flame_call *tree_call(const struct tree *tree, uint32_t at)
{
    return &g_array_index(tree->calls, struct flame_call, at);
}

static uint32_t tree_leaf(const struct tree *tree, uint32_t id)
{
    return charge_name(id) ? 1 + (CHARGE_UNATTRIBUTED - id) : tree->call_of[id];
}

// Copies a call into the result, after those of its callers that are not there yet.
static uint32_t keep_call(struct pruning *pruning, uint32_t at)
{
    GArray *calls = pruning->flames->calls;
    size_t missing = 0;
    for (uint32_t up = at; up && !pruning->kept_as[up]; up = tree_call(pruning->tree, up)->parent)
        missing++;
    g_array_set_size(calls, calls->len + missing);
    pruning->used.calls += missing;
    for (uint32_t i = 1, up = at; i <= missing; i++, up = tree_call(pruning->tree, up)->parent) {
        struct flame_call call = *tree_call(pruning->tree, up);
        pruning->kept_as[up] = calls->len - i;
        call.parent = i < missing ? calls->len - i - 1 : pruning->kept_as[call.parent];
        g_array_index(calls, struct flame_call, calls->len - i) = call;
        if (g_hash_table_add(pruning->named, GUINT_TO_POINTER(call.symbol_id)))
            pruning->used.name_bytes +=
                strlen(charge_symbol_name(pruning->recording, call.symbol_id));
    }
    return pruning->kept_as[at];
}

static GArray *prune_slice(struct pruning *pruning, const struct tally *slice)
{
    const struct tree *tree = pruning->tree;
    g_autoptr(GArray) stacks = tally_shares(slice);
    const struct share *share = (const struct share *)stacks->data;
    int64_t slice_ns = 0;
    for (size_t i = 0; i < stacks->len; i++) {
        slice_ns += share[i].ns;
        for (uint32_t at = tree_leaf(tree, share[i].id); at; at = tree_call(tree, at)->parent)
            pruning->total_ns[at] += share[i].ns;
    }

    g_autoptr(Tally) kept = tally_new();
    for (size_t i = 0; i < stacks->len; i++) {
        uint32_t at = tree_leaf(tree, share[i].id);
        while (at && pruning->total_ns[at] < pruning->flames->least_share * slice_ns)
            at = tree_call(tree, at)->parent;
        if (share[i].ns > 0)
            tally_add(kept, keep_call(pruning, at), share[i].ns);
    }

    for (size_t i = 0; i < stacks->len; i++)
        for (uint32_t at = tree_leaf(tree, share[i].id); pruning->total_ns[at] != 0;
             at = tree_call(tree, at)->parent)
            pruning->total_ns[at] = 0;
    GArray *shares = tally_shares(kept);
    pruning->used.shares += shares->len;
    return shares;
}

// NULL as soon as the limits are passed, unless `least_share` can rise no further.
static struct flames *prune(const struct recording *recording, const struct tree *tree,
                            const GPtrArray *inputs, struct flames_limits limits,
                            double least_share)
{
    g_autoptr(Flames) flames = g_new(struct flames, 1);
    *flames = (struct flames){g_array_new(false, true, sizeof(struct flame_call)),
                              g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                              least_share};
    g_array_set_size(flames->calls, 1);
    g_autofree int64_t *total_ns = g_new0(int64_t, tree->calls->len);
    g_autofree uint32_t *kept_as = g_new0(uint32_t, tree->calls->len);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    struct pruning pruning = {recording, tree, flames, {0}, total_ns, kept_as, named};

    for (size_t i = 0; i < inputs->len; i++) {
        const struct flame_input *input = inputs->pdata[i];
        GPtrArray *slices = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        g_ptr_array_add(flames->graphs, slices);
        for (size_t slice = 0; slice + 1 < input->edges->len; slice++) {
            g_ptr_array_add(slices, prune_slice(&pruning, input->slices[slice]));
            if (least_share < 1 &&
                (pruning.used.shares > limits.shares || pruning.used.calls > limits.calls ||
                 pruning.used.name_bytes > limits.name_bytes))
                return NULL;
        }
    }
    return g_steal_pointer(&flames);
}

struct flames *flames_new(const struct recording *recording, const GPtrArray *inputs,
                          struct flames_limits limits)
{
    struct tree tree = tree_build(recording);
    struct flames *flames = prune(recording, &tree, inputs, limits, 0);
    for (int doublings = 0; !flames; doublings++)
        flames = prune(recording, &tree, inputs, limits, FIRST_LEAST_SHARE * (1 << doublings));
    g_array_unref(tree.calls);
    g_free(tree.call_of);
    return flames;
}

void flames_free(struct flames *flames)
{
    if (!flames)
        return;
    g_array_unref(flames->calls);
    g_ptr_array_unref(flames->graphs);
    g_free(flames);
}
