#include "profiler/stacks/names/kallsyms.h"

#include "profiler/host/files.h"
#include "profiler/stacks/by_address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define PAGE_BYTES 4096

struct kernel_symbol {
    uint64_t address;
    const char *name;   // NULL if it is not a function
    const char *module; // interned; "" for the kernel's image
};

struct kallsyms {
    GArray *symbols;
    GStringChunk *names;
    char *folder, *modules;
};

// Each module's name and address. Empty if the kernel has no modules.
static char *list_modules(const char *folder)
{
    g_autofree char *text = host_read(NULL, "%s/modules", folder);
    g_autoptr(GRegex) changing = g_regex_new(" .* (?=0x)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(changing, text ? text : "", -1, 0, " ", 0, NULL);
}

// ADDRESS TYPE NAME, and perhaps a tab and [MODULE].
static void add_line(struct kallsyms *kallsyms, char *line)
{
    char *at;
    struct kernel_symbol symbol = {strtoull(line, &at, 16)};
    if (!symbol.address || strlen(at) < sizeof " T " || g_str_has_prefix(at + 3, "__pfx_"))
        return;
    const char *name = at + strlen(" T ");
    size_t length = strcspn(name, "\t\n");
    const char *module = name[length] == '\t' ? name + length + 1 : "";
    if (g_str_has_prefix(module, "[bpf]") || g_str_has_prefix(module, "[__builtin__"))
        return;
    symbol.module = g_string_chunk_insert_const(kallsyms->names, module);
    if (strchr("tTwW", at[1]) && !g_str_has_prefix(name, "_etext"))
        symbol.name = g_string_chunk_insert_len(kallsyms->names, name, length);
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

struct kallsyms *kallsyms_read(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "kallsyms", NULL);
    FILE *file = host_fopen(path);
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
    kallsyms->folder = g_strdup(folder);
    kallsyms->modules = list_modules(folder);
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
    g_free(kallsyms->folder);
    g_free(kallsyms->modules);
    g_free(kallsyms);
}

// The file gives no sizes. The code of the image, or of one module, is in one piece, so a function
// reaches to the next. After the last, anything may have been loaded from the next page on.
static const struct kernel_symbol *find(const struct kallsyms *kallsyms, uint64_t address)
{
    GArray *symbols = kallsyms->symbols;
    const struct kernel_symbol *symbol = by_address_floor(symbols, address);
    if (!symbol)
        return NULL;
    bool is_last = symbol == &g_array_index(symbols, struct kernel_symbol, symbols->len - 1);
    const struct kernel_symbol *next = is_last ? NULL : symbol + 1;
    bool is_bounded = next && next->module == symbol->module && (next->name || !*next->module);
    bool holds = is_bounded || address / PAGE_BYTES == symbol->address / PAGE_BYTES;
    return holds && symbol->name ? symbol : NULL;
}

bool kallsyms_is_built_in(const struct kallsyms *kallsyms, uint64_t address)
{
    const struct kernel_symbol *symbol = find(kallsyms, address);
    return symbol && !*symbol->module;
}

bool kallsyms_is_stale(const struct kallsyms *kallsyms)
{
    g_autofree char *modules = list_modules(kallsyms->folder);
    return g_strcmp0(modules, kallsyms->modules) != 0;
}

const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address)
{
    const struct kernel_symbol *symbol = find(kallsyms, address);
    return symbol ? symbol->name : NULL;
}
