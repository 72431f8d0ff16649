#include "profiler/runtimes/lookup.h"

#include "profiler/spelling.h"
#include "profiler/stacks/elf/elf_file.h"
#include "profiler/stacks/names/demangle.h"

#define LEAST_STUB_BYTES 8
#define STUBS_LIMIT_BYTES (4 << 20)
#define NEAR_NAMES 3
#define NEAR_NAME_BYTES 200 // longer names are not compared

bool lookup_is_cold(const char *raw_name)
{
    const char *mark = g_strrstr(raw_name, ".cold");
    const char *rest = mark ? mark + strlen(".cold") : NULL;
    return rest && (!*rest || (rest[0] == '.' && g_ascii_isdigit(rest[1])));
}

// Whether `raw_name` is `name` to a programmer.
static bool is_known_as(const char *raw_name, const char *name)
{
    if (lookup_is_cold(raw_name))
        return false;
    if (g_pattern_match_simple(name, raw_name))
        return true;
    g_autofree char *plain = demangle(raw_name, false);
    return g_str_equal(plain, name);
}

GArray *lookup_functions(struct binary *binary, const char *name)
{
    // A mangled name holds its last identifier as it is, except a destructor's or an operator's.
    const char *last = g_strrstr(name, "::");
    last = last ? last + 2 : name;
    bool is_plain = !strpbrk(last, "~<> ") && !g_str_has_prefix(last, "operator");
    g_autofree char *pattern = is_plain ? g_strconcat("*", last, "*", NULL) : g_strdup("_*");
    GArray *symbols = binary_find_symbols(binary, pattern);

    struct binary_symbol *symbol = (struct binary_symbol *)symbols->data;
    guint kept = 0;
    for (guint i = 0; i < symbols->len; i++)
        if (symbol[i].is_function && (kept == 0 || symbol[kept - 1].address != symbol[i].address) &&
            is_known_as(symbol[i].name, name))
            symbol[kept++] = symbol[i];
    return g_array_set_size(symbols, kept);
}

GArray *lookup_stubs(struct binary *binary, const char *name)
{
    static const char *const tables[] = {".plt", ".plt.sec", ".plt.got"};
    g_autofree char *stub_name = g_strconcat(name, "@plt", NULL);
    GArray *stubs = g_array_new(false, false, sizeof(struct binary_symbol));
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        GElf_Shdr table;
        struct binary_symbol stub;
        if (!elf_file_section(binary_elf(binary), tables[i], &table))
            continue;
        for (uint64_t at = 0; at < MIN(table.sh_size, STUBS_LIMIT_BYTES); at += LEAST_STUB_BYTES)
            if (binary_function_at(binary, table.sh_addr + at, &stub) &&
                stub.address == table.sh_addr + at && g_strcmp0(stub.name, stub_name) == 0)
                g_array_append_val(stubs, stub);
    }
    return stubs;
}

bool lookup_has_type(struct binary *binary, uint64_t address, int type)
{
    static const char *const tables[] = {".dynsym", ".symtab"};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Scn *section = elf_file_section(binary_elf(binary), tables[i], &header);
        Elf_Data *data = section ? elf_file_data(section) : NULL;
        for (int j = 0; data && gelf_getsym(data, j, &symbol); j++)
            if (symbol.st_value == address && GELF_ST_TYPE(symbol.st_info) == type)
                return true;
    }
    return false;
}

bool lookup_has_symbol(struct binary *binary, const char *pattern)
{
    g_autoptr(GArray) symbols = binary_find_symbols(binary, pattern);
    return symbols->len > 0;
}

static void cross_off(G_GNUC_UNUSED const GElf_Rela *relocation, const char *name, void *wanted)
{
    if (g_strcmp0(name, *(const char **)wanted) == 0)
        *(const char **)wanted = NULL;
}

bool lookup_imports(struct binary *binary, const char *name)
{
    elf_file_relocations(binary_elf(binary), cross_off, (void *)&name);
    return !name;
}

// Lower is nearer; SIZE_MAX for not near at all. Slips of the hand come before longer names that
// hold `wanted`, as when its package or class was left out.
static size_t nearness(const char *wanted, const char *name)
{
    size_t length = strlen(wanted), other = strlen(name), slips = 1 + length / 4;
    if (other > NEAR_NAME_BYTES)
        return SIZE_MAX;
    if (MAX(length, other) - MIN(length, other) <= slips) {
        size_t distance = spelling_distance(wanted, name);
        if (distance <= slips)
            return distance;
    }
    bool holds = strstr(name, wanted) || (2 * other > length && strstr(wanted, name));
    return holds && length >= 3 ? slips + other : SIZE_MAX;
}

struct near_names {
    char *names[NEAR_NAMES + 1];
    size_t scores[NEAR_NAMES];
};

static void consider(struct near_names *near, const char *name, size_t score)
{
    if (score == SIZE_MAX || g_strv_contains((const char *const *)near->names, name))
        return;
    char *carried = g_strdup(name);
    for (size_t i = 0; carried && i < NEAR_NAMES; i++) {
        if (near->names[i] && near->scores[i] <= score)
            continue;
        char *displaced = near->names[i];
        size_t displaced_score = near->scores[i];
        near->names[i] = carried;
        near->scores[i] = score;
        carried = displaced;
        score = displaced_score;
    }
    g_free(carried);
}

char *lookup_near_names(const GPtrArray *binaries, const char *name)
{
    struct near_names near = {0};
    for (guint i = 0; i < binaries->len; i++) {
        g_autoptr(GArray) symbols = binary_find_symbols(binaries->pdata[i], "*");
        for (guint j = 0; j < symbols->len; j++) {
            const struct binary_symbol *symbol = &g_array_index(symbols, struct binary_symbol, j);
            if (!symbol->is_function)
                continue;
            g_autofree char *plain = g_str_has_prefix(name, "_Z") ? g_strdup(symbol->name)
                                                                  : demangle(symbol->name, false);
            consider(&near, plain, nearness(name, plain));
        }
    }
    char *text = near.names[0] ? g_strjoinv(", ", near.names) : NULL;
    for (size_t i = 0; i < NEAR_NAMES; i++)
        g_free(near.names[i]);
    return text;
}

bool lookup_file_matches(const char *path, char *const *patterns)
{
    g_autofree char *name = g_path_get_basename(path);
    if (g_str_has_suffix(name, " (deleted)"))
        *strrchr(name, ' ') = '\0';
    for (char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, name))
            return true;
    return false;
}

static bool is_program(struct binary *binary)
{
    GElf_Ehdr file;
    GElf_Shdr section;
    return (gelf_getehdr(binary_elf(binary), &file) && file.e_type == ET_EXEC) ||
           elf_file_section(binary_elf(binary), ".interp", &section);
}

bool lookup_has_text(struct binary *binary, const char *text)
{
    GElf_Shdr section;
    if (!elf_file_section(binary_elf(binary), ".rodata", &section))
        return false;
    char chunk[1 << 16];
    size_t length = strlen(text), overlap = length + 2;
    for (uint64_t at = 0; at < section.sh_size && overlap < sizeof chunk / 2;
         at += sizeof chunk - overlap) {
        size_t size = binary_read(binary, section.sh_addr + at, chunk, sizeof chunk);
        if (size == 0)
            return false;
        const char *end = chunk + size;
        for (const char *found = chunk; (found = memmem(found, end - found, text, length)); found++)
            if (found + overlap <= end &&
                (found[length] == '\0' || memcmp(found + length, "\n", 2) == 0))
                return true;
    }
    return false;
}

bool lookup_is_runtime(struct binary *binary, const struct runtime *runtime)
{
    GElf_Shdr header;
    for (char **section = runtime->sections; section && *section; section++)
        if (elf_file_section(binary_elf(binary), *section, &header))
            return true;
    if (lookup_file_matches(binary_path(binary), runtime->files))
        return true;
    for (char **symbol = runtime->symbols; symbol && *symbol; symbol++)
        if (lookup_has_symbol(binary, *symbol))
            return true;
    for (char **text = runtime->texts; text && *text; text++)
        if (is_program(binary) && lookup_has_text(binary, *text))
            return true;
    return false;
}
