#include "profiler/stacks/elf/symbols.h"

#include "profiler/arch/arch.h"
#include "profiler/stacks/by_address.h"
#include "profiler/stacks/elf/dynamic.h"
#include "profiler/stacks/elf/elf_file.h"

#include <lzma.h>

#define MINI_DEBUG_BYTES_LIMIT (64 << 20)
// How far back a symbol is sought that encloses smaller ones.
#define NESTING_LIMIT 32
#define VERSION_HIDDEN 0x8000 // in .gnu.version: it is not the default version

// The most public first.
enum exposure { EXPORTED, EXPORTED_OLD_VERSION, GLOBAL, LOCAL, STUB };

struct entry {
    uint64_t address;
    const char *name;
    uint32_t size;
    uint8_t exposure;
    bool is_weak;
};

struct symbols {
    GArray *functions, *variables; // struct entry; of several at one address, the best is last
    GStringChunk *names;           // those that no ELF string table holds as they are
    GByteArray *mini_image;
    Elf *mini_elf;
    bool complete, mention_ghc;
};

struct symbols *symbols_new(void)
{
    struct symbols *symbols = g_new0(struct symbols, 1);
    symbols->functions = g_array_new(false, false, sizeof(struct entry));
    symbols->variables = g_array_new(false, false, sizeof(struct entry));
    symbols->names = g_string_chunk_new(4096);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    g_array_unref(symbols->functions);
    g_array_unref(symbols->variables);
    g_string_chunk_free(symbols->names);
    elf_end(symbols->mini_elf);
    g_clear_pointer(&symbols->mini_image, g_byte_array_unref);
    g_free(symbols);
}

// Among aliases, the best is the one that a programmer would have written: `read`, not `__read`
// or `__GI___libc_read`; `free`, not `cfree`.
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->address != b->address)
        return by_address_compare(a, b);
    int64_t keys[][2] = {
        {!a->size, !b->size},
        {a->exposure, b->exposure},
        {strspn(a->name, "_"), strspn(b->name, "_")},
        {strlen(a->name), strlen(b->name)},
        {a->is_weak, b->is_weak},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? 1 : -1;
    return strcmp(b->name, a->name);
}

// Hand-written assembly and GHC give code other types than STT_FUNC, so the section decides.
// Returns NULL for a symbol that names no memory. Clears `sound` if it lies outside its section.
static GArray *array_for(struct symbols *symbols, Elf *elf, const GElf_Sym *symbol, bool *sound)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    GElf_Shdr section;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_NOTYPE))
        return NULL;
    if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section)) {
        *sound = false;
        return NULL;
    }
    uint64_t offset = symbol->st_value - section.sh_addr;
    if (!(section.sh_flags & SHF_EXECINSTR))
        return section.sh_flags & SHF_ALLOC ? symbols->variables : NULL;
    if (offset < section.sh_size && symbol->st_size <= section.sh_size - offset)
        return symbols->functions;
    if (type == STT_FUNC && symbol->st_size)
        *sound = false;
    return NULL;
}

static enum exposure exposure_of(const GElf_Sym *symbol, bool is_dynamic, Elf_Data *versions,
                                 int index)
{
    GElf_Versym version;
    if (!is_dynamic)
        return GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? LOCAL : GLOBAL;
    bool is_hidden =
        versions && gelf_getversym(versions, index, &version) && version & VERSION_HIDDEN;
    return is_hidden ? EXPORTED_OLD_VERSION : EXPORTED;
}

static bool add_table(struct symbols *symbols, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *table = elf_file_data(section);
    if (!table || !elf_file_data(elf_getscn(elf, header->sh_link)))
        return false;
    GElf_Shdr unused;
    bool is_dynamic = header->sh_type == SHT_DYNSYM, sound = true;
    Elf_Data *versions = elf_file_data(elf_file_section(elf, ".gnu.version", &unused));
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        sound = sound && name;
        if (!name || !*name)
            continue;
        symbols->mention_ghc |= strcmp(name, "stg_upd_frame_info") == 0;
        GArray *array = array_for(symbols, elf, &symbol, &sound);
        if (!array)
            continue;
        const char *version = strchr(name + 1, '@'); // as in memcpy@@GLIBC_2.14
        if (version && !is_dynamic && (version[1] == '@' || g_ascii_isupper(version[1])))
            name = g_string_chunk_insert_len(symbols->names, name, version - name);
        struct entry entry = {
            .address = symbol.st_value,
            .name = name,
            .size = MIN(symbol.st_size, UINT32_MAX),
            .exposure = exposure_of(&symbol, is_dynamic, versions, i),
            .is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK,
        };
        g_array_append_val(array, entry);
    }
    symbols->complete |= !is_dynamic && sound;
    return sound;
}

static bool add_tables(struct symbols *symbols, Elf *elf)
{
    bool sound = true;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            sound = false;
        else if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            sound &= add_table(symbols, elf, section, &header);
    }
    return sound;
}

static GByteArray *decompress_xz(const Elf_Data *packed)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    g_autoptr(GByteArray) plain = g_byte_array_new();
    lzma_ret status = lzma_stream_decoder(&stream, 2 * MINI_DEBUG_BYTES_LIMIT, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK && plain->len < MINI_DEBUG_BYTES_LIMIT) {
        g_byte_array_set_size(plain, MAX(2 * plain->len, 1 << 16));
        stream.next_out = plain->data + stream.total_out;
        stream.avail_out = plain->len - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    g_byte_array_set_size(plain, stream.total_out);
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? g_steal_pointer(&plain) : NULL;
}

// MiniDebugInfo is a compressed ELF file that holds the symbols which .dynsym lacks.
static bool add_mini_debug_info(struct symbols *symbols, Elf *elf)
{
    GElf_Shdr header;
    Elf_Data *packed = elf_file_data(elf_file_section(elf, ".gnu_debugdata", &header));
    if (!packed || symbols->mini_image)
        return true;
    symbols->mini_image = decompress_xz(packed);
    symbols->mini_elf = symbols->mini_image ? elf_file_in_memory(symbols->mini_image) : NULL;
    return symbols->mini_elf && add_tables(symbols, symbols->mini_elf);
}

static void note_import(const GElf_Rela *relocation, const char *name, void *imports)
{
    if (name && *name)
        g_hash_table_insert(imports, GSIZE_TO_POINTER(relocation->r_offset), (char *)name);
}

static void add_plt_entries(struct symbols *symbols, Elf *elf)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    g_autoptr(GHashTable) imports = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        GElf_Shdr header;
        Elf_Data *code = elf_file_data(elf_file_section(elf, sections[i], &header));
        if (!code)
            continue;
        if (g_hash_table_size(imports) == 0)
            elf_file_relocations(elf, note_import, imports);
        size_t size = header.sh_entsize == 8 ? 8 : 16;
        for (size_t at = 0; at + size <= code->d_size; at += size) {
            uint64_t slot = arch.plt_slot((uint8_t *)code->d_buf + at, size, header.sh_addr + at);
            const char *import = g_hash_table_lookup(imports, GSIZE_TO_POINTER(slot));
            if (!import)
                continue;
            g_autofree char *name = g_strconcat(import, "@plt", NULL);
            struct entry entry = {header.sh_addr + at, g_string_chunk_insert(symbols->names, name),
                                  size, STUB};
            g_array_append_val(symbols->functions, entry);
        }
    }
}

static void add_exported(const GElf_Sym *symbol, const char *name, void *data)
{
    struct symbols *symbols = data;
    int type = GELF_ST_TYPE(symbol->st_info);
    struct entry entry = {symbol->st_value, name, MIN(symbol->st_size, UINT32_MAX), EXPORTED,
                          GELF_ST_BIND(symbol->st_info) == STB_WEAK};
    if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT)
        g_array_append_val(type == STT_OBJECT ? symbols->variables : symbols->functions, entry);
}

bool symbols_add(struct symbols *symbols, Elf *elf)
{
    if (!elf_nextscn(elf, NULL))
        dynamic_symbols(elf, add_exported, symbols);
    bool sound = add_tables(symbols, elf);
    sound &= add_mini_debug_info(symbols, elf);
    add_plt_entries(symbols, elf);
    g_array_sort(symbols->functions, compare_entries);
    g_array_sort(symbols->variables, compare_entries);
    return sound;
}

bool symbols_are_complete(const struct symbols *symbols)
{
    return symbols->complete;
}

bool symbols_mention_ghc(const struct symbols *symbols)
{
    return symbols->mention_ghc;
}

static struct binary_symbol to_symbol(const struct entry *entry, bool is_function)
{
    return (struct binary_symbol){entry->name, entry->address, entry->size, is_function};
}

bool symbols_at(const struct symbols *symbols, uint64_t address, bool is_function,
                struct binary_symbol *symbol)
{
    GArray *array = is_function ? symbols->functions : symbols->variables;
    size_t rank = by_address_rank(array, address);
    for (size_t back = 1; back <= MIN(rank, NESTING_LIMIT); back++) {
        const struct entry *entry = &g_array_index(array, struct entry, rank - back);
        if (address - entry->address < entry->size) {
            *symbol = to_symbol(entry, is_function);
            return true;
        }
    }
    if (rank == 0 || g_array_index(array, struct entry, rank - 1).size)
        return false;
    *symbol = to_symbol(&g_array_index(array, struct entry, rank - 1), is_function);
    return true;
}

void symbols_narrow_gap(const struct symbols *symbols, uint64_t address, uint64_t *start,
                        uint64_t *end)
{
    size_t rank = by_address_rank(symbols->functions, address);
    const struct entry *entries = (const struct entry *)symbols->functions->data;
    if (rank > 0)
        *start = MAX(*start, entries[rank - 1].address + entries[rank - 1].size);
    if (rank < symbols->functions->len)
        *end = MIN(*end, entries[rank].address);
}

static void match_in(GArray *array, bool is_function, const char *pattern, GArray *matches)
{
    for (size_t i = 0; i < array->len; i++) {
        const struct entry *entry = &g_array_index(array, struct entry, i);
        if (entry->exposure != STUB && symbols_name_matches(pattern, entry->name)) {
            struct binary_symbol symbol = to_symbol(entry, is_function);
            g_array_append_val(matches, symbol);
        }
    }
}

bool symbols_name_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *star_end = NULL; // the last star, and the end of what it took
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (*pattern == *name || *pattern == '?') {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++star_end;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

void symbols_match(const struct symbols *symbols, const char *pattern, GArray *matches)
{
    match_in(symbols->functions, true, pattern, matches);
    match_in(symbols->variables, false, pattern, matches);
}
