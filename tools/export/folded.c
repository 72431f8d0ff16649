#include "tools/export/folded.h"

#include "analyzers/pauses/attribution.h"
#include "tools/render/terminal_text.h"

// The format has no escapes, so a name may hold neither of its separators.
static char *folded_name(const char *name)
{
    return g_strdelimit(terminal_text(name), ";", ':');
}

// `names` keeps each symbol's folded name, by its id.
static char *folded_stack(const struct recording *recording, uint32_t stack_id, GPtrArray *names)
{
    if (charge_name(stack_id))
        return g_strdup(charge_name(stack_id));
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(uint32_t));
    recording_stack_symbols(recording, stack_id, symbols);
    GString *line = g_string_new(NULL);
    for (size_t i = symbols->len; i-- > 0;) {
        uint32_t id = g_array_index(symbols, uint32_t, i);
        if (!names->pdata[id])
            names->pdata[id] = folded_name(recording->symbols[id].name);
        g_string_append(line, names->pdata[id]);
        g_string_append(line, i > 0 ? ";" : "");
    }
    return g_string_free(line, false);
}

static int by_text(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

static gboolean print_line(void *stack, void *weight, void *out)
{
    fprintf(out, "%s %zu\n", (const char *)stack, GPOINTER_TO_SIZE(weight));
    return false;
}

void folded_print(FILE *out, const struct recording *recording, const struct weights *weights)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (int)recording->symbol_count);
    g_autoptr(GTree) lines = g_tree_new_full(by_text, NULL, g_free, NULL);
    for (size_t i = 0; i < weights->shares->len; i++) {
        struct share share = g_array_index(weights->shares, struct share, i);
        char *stack = folded_stack(recording, share.id, names);
        size_t weight = GPOINTER_TO_SIZE(g_tree_lookup(lines, stack)) + (size_t)share.ns;
        g_tree_insert(lines, stack, GSIZE_TO_POINTER(weight));
    }
    g_tree_foreach(lines, print_line, out);
}
