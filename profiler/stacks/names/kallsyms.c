#include "profiler/stacks/names/kallsyms.h"

#include "profiler/stacks/by_address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

// The file gives no sizes. A function reaches to the next symbol, but not across a hole.
#define FUNCTION_BYTES_LIMIT (64 << 10)

struct kernel_symbol {
    uint64_t address;
    const char *name; // NULL if it is not a function
};

struct kallsyms {
    GArray *symbols;
    GStringChunk *names;
};

// ADDRESS TYPE NAME, and perhaps a tab and [MODULE].
static void add_line(struct kallsyms *kallsyms, char *line)
{
    char *at;
    struct kernel_symbol symbol = {strtoull(line, &at, 16)};
    if (!symbol.address || strlen(at) < sizeof " T " || g_str_has_prefix(at + 3, "__pfx_"))
        return;
    const char *name = at + strlen(" T ");
    if (strchr("tTwW", at[1]) && !g_str_has_prefix(name, "_etext"))
        symbol.name = g_string_chunk_insert_len(kallsyms->names, name, strcspn(name, "\t\n"));
    GArray *symbols = kallsyms->symbols;
    struct kernel_symbol *last =
        symbols->len ? &g_array_index(symbols, struct kernel_symbol, symbols->len - 1) : NULL;
    if (last && (last->name || symbol.name) && last->address == symbol.address) {
        if (!last->name || (symbol.name && strspn(symbol.name, "_") < strspn(last->name, "_")))
            *last = symbol;
    } else if (symbol.name || (last && last->name)) {
        g_array_append_val(symbols, symbol);
    }
}

struct kallsyms *kallsyms_read(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_UNSUPPORTED, "cannot read %s: %s", path,
                    g_strerror(errno));
        return NULL;
    }
    char buffer[1 << 16]; // for /proc, stdio would choose 1 KiB
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    struct kallsyms *kallsyms = g_new(struct kallsyms, 1);
    kallsyms->symbols = g_array_new(false, false, sizeof(struct kernel_symbol));
    kallsyms->names = g_string_chunk_new(1 << 16);
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
        add_line(kallsyms, line);
    fclose(file);
    g_array_sort(kallsyms->symbols, by_address_compare);
    if (kallsyms->symbols->len > 0)
        return kallsyms;
    kallsyms_free(kallsyms);
    g_set_error(error, STALL_ERROR, STALL_ERROR_PERMISSION,
                "%s hides its addresses (see the sysctl kernel.kptr_restrict)", path);
    return NULL;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    g_array_unref(kallsyms->symbols);
    g_string_chunk_free(kallsyms->names);
    g_free(kallsyms);
}

const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address)
{
    const struct kernel_symbol *symbol = by_address_floor(kallsyms->symbols, address);
    return symbol && address - symbol->address < FUNCTION_BYTES_LIMIT ? symbol->name : NULL;
}
