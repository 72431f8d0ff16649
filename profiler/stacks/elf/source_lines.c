#include "profiler/stacks/elf/source_lines.h"

#include "profiler/host/files.h"
#include "profiler/stacks/by_address.h"
#include "profiler/stacks/elf/debug_file.h"
#include "profiler/stacks/elf/elf_file.h"
#include "profiler/stacks/elf/split_dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#define DWARF_BYTES_LIMIT (UINT64_C(512) << 20)
#define DEPTH_LIMIT 128

// Some of the code of a compilation unit or of a function.
struct piece {
    uint64_t start, end;
    Dwarf_Die die;
};

struct debug_sections {
    Elf *elf;
    Dwarf *dwarf;
};

// libdw's own search needs .debug_aranges, which clang does not write, and walks a whole unit for
// each address. So units and their functions are indexed here.
struct source_lines {
    struct debug_sections own, shared; // dwz moves what several files share into another
    struct split_dwarf *split;
    uint64_t bytes;
    GArray *units;         // struct piece
    GHashTable *functions; // a unit's offset -> GArray of struct piece
};

static void clear_place(void *data)
{
    struct source_place *place = data;
    g_free(place->function);
    g_free(place->file);
}

GArray *source_places_new(void)
{
    GArray *places = g_array_new(false, false, sizeof(struct source_place));
    g_array_set_clear_func(places, clear_place);
    return places;
}

// A walk through the pieces of one entry.
struct walk {
    struct piece piece;
    Dwarf_Addr unit_base, base;
    ptrdiff_t at;
};

// Ranges count from their unit's first address, which for a split unit only its skeleton has.
static bool next_piece(struct walk *walk)
{
    struct piece *piece = &walk->piece;
    walk->at = dwarf_ranges(&piece->die, walk->at, &walk->base, &piece->start, &piece->end);
    if (walk->at > 0 && !walk->base && dwarf_hasattr(&piece->die, DW_AT_ranges)) {
        walk->base = walk->unit_base;
        piece->start += walk->base;
        piece->end += walk->base;
    }
    return walk->at > 0;
}

static void add_pieces(GArray *pieces, Dwarf_Die *die, Dwarf_Addr unit_base)
{
    for (struct walk walk = {{.die = *die}, unit_base}; next_piece(&walk);)
        // Code that the linker dropped is at 0 or 1.
        if (walk.piece.start > 1 && walk.piece.start < walk.piece.end)
            g_array_append_val(pieces, walk.piece);
}

static bool holds(Dwarf_Die *die, Dwarf_Addr unit_base, uint64_t address)
{
    for (struct walk walk = {{.die = *die}, unit_base}; next_piece(&walk);)
        if (walk.piece.start <= address && address < walk.piece.end)
            return true;
    return false;
}

static Dwarf_Die *find_piece(GArray *pieces, uint64_t address)
{
    struct piece *piece = by_address_floor(pieces, address);
    return piece && address < piece->end ? &piece->die : NULL;
}

// libdw 0.188 reads on past a last string that has no end. It has decompressed these by now.
static bool strings_are_ended(Elf *elf)
{
    static const char *const names[] = {".debug_str", ".debug_line_str", ".zdebug_str",
                                        ".zdebug_line_str"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr header;
        Elf_Data *data = elf_file_data(elf_file_section(elf, names[i], &header));
        if (data && ((const char *)data->d_buf)[data->d_size - 1] != '\0')
            return false;
    }
    return true;
}

static bool read_sections(struct source_lines *lines, struct debug_sections *sections, int fd,
                          GError **error)
{
    sections->elf = elf_file_begin(fd);
    elf_file_hide_unused_dwarf(sections->elf);
    lines->bytes += sections->elf ? elf_file_dwarf_bytes(sections->elf) : 0;
    if (lines->bytes > DWARF_BYTES_LIMIT)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED, "its DWARF is over 512 MiB");
    sections->dwarf = sections->elf ? dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL) : NULL;
    if (!sections->dwarf)
        return stall_fail(error, STALL_ERROR_INPUT, "its DWARF cannot be read (%s)",
                          dwarf_errmsg(-1));
    if (!strings_are_ended(sections->elf))
        return stall_fail(error, STALL_ERROR_INPUT, "its DWARF is corrupt");
    elf_cntl(sections->elf, ELF_C_FDDONE);
    return true;
}

static char *path_of(int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    return host_read_link(link) ?: g_strdup("/");
}

static int open_shared(int fd, const char *name, const char *build_id)
{
    int shared_fd = debug_file_by_build_id(-1, build_id);
    if (shared_fd >= 0)
        return shared_fd;
    g_autofree char *own_path = path_of(fd), *folder = g_path_get_dirname(own_path);
    g_autofree char *path = g_build_filename(*name == '/' ? "" : folder, name, NULL);
    shared_fd = file_open(-1, path);
    if (debug_file_has_build_id(shared_fd, build_id))
        return shared_fd;
    file_close(shared_fd);
    return -1;
}

// Left to itself, libdw would open whatever path the file names, and map it.
static bool read_shared(struct source_lines *lines, int fd, GError **error)
{
    const char *name;
    const void *id;
    ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(lines->own.dwarf, &name, &id);
    if (id_bytes <= 0)
        return true;
    g_autofree char *build_id = elf_file_hex(id, id_bytes);
    int shared_fd = open_shared(fd, name, build_id);
    if (shared_fd < 0)
        return stall_fail(error, STALL_ERROR_INPUT, "its DWARF needs %s, which is missing", name);
    bool was_read = read_sections(lines, &lines->shared, shared_fd, error);
    file_close(shared_fd);
    if (was_read)
        dwarf_setalt(lines->own.dwarf, lines->shared.dwarf);
    return was_read;
}

static bool index_units(struct source_lines *lines, GError **error)
{
    Dwarf_Die unit;
    int status;
    for (Dwarf_CU *at = NULL;
         (status = dwarf_get_units(lines->own.dwarf, at, &at, NULL, NULL, &unit, NULL)) == 0;)
        if (unit.addr)
            add_pieces(lines->units, &unit, 0);
    g_array_sort(lines->units, by_address_compare);
    return lines->units->len > 0 || stall_fail(error, STALL_ERROR_INPUT, "its DWARF %s",
                                               status < 0 ? "is corrupt" : "describes no code");
}

struct source_lines *source_lines_open(int fd, GError **error)
{
    struct source_lines *lines = g_new0(struct source_lines, 1);
    lines->units = g_array_new(false, false, sizeof(struct piece));
    lines->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    if (read_sections(lines, &lines->own, fd, error) && read_shared(lines, fd, error) &&
        index_units(lines, error)) {
        g_autofree char *path = path_of(fd);
        lines->split = split_dwarf_new(lines->own.elf, path);
        return lines;
    }
    source_lines_free(lines);
    return NULL;
}

void source_lines_free(struct source_lines *lines)
{
    if (!lines)
        return;
    g_array_unref(lines->units);
    g_hash_table_unref(lines->functions);
    split_dwarf_free(lines->split);
    dwarf_end(lines->own.dwarf);
    elf_end(lines->own.elf);
    dwarf_end(lines->shared.dwarf);
    elf_end(lines->shared.elf);
    g_free(lines);
}

uint64_t source_lines_bytes(const struct source_lines *lines)
{
    return lines->bytes + split_dwarf_bytes(lines->split);
}

const char *source_lines_missing(const struct source_lines *lines)
{
    return split_dwarf_missing(lines->split);
}

// Functions lie in namespaces, in classes, and in other functions.
static void add_functions(GArray *pieces, Dwarf_Die *parent, Dwarf_Addr unit_base, int depth)
{
    Dwarf_Die child;
    if (depth > DEPTH_LIMIT || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_pieces(pieces, &child, unit_base);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            add_functions(pieces, &child, unit_base, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static Dwarf_Die *function_at(struct source_lines *lines, Dwarf_Die *unit, Dwarf_Addr unit_base,
                              uint64_t address)
{
    void *key = GSIZE_TO_POINTER(dwarf_dieoffset(unit));
    GArray *pieces = g_hash_table_lookup(lines->functions, key);
    if (!pieces) {
        pieces = g_array_new(false, false, sizeof(struct piece));
        uint64_t room_bytes = DWARF_BYTES_LIMIT - MIN(source_lines_bytes(lines), DWARF_BYTES_LIMIT);
        Dwarf_Die entries;
        if (split_dwarf_unit(lines->split, unit, room_bytes, &entries))
            add_functions(pieces, &entries, unit_base, 0);
        g_array_sort(pieces, by_address_compare);
        g_hash_table_insert(lines->functions, key, pieces);
    }
    return find_piece(pieces, address);
}

// Moves `scope` to its block or inlined call that holds `address`, if it has one.
static bool descend(Dwarf_Die *scope, Dwarf_Addr unit_base, uint64_t address)
{
    Dwarf_Die child;
    if (dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            holds(&child, unit_base, address)) {
            *scope = child;
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static char *function_name(Dwarf_Die *call)
{
    static const unsigned attributes[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_formstring(dwarf_attr_integrate(call, attributes[i], &attribute));
        // In C a linker's name is an internal alias, such as __GI_read.
        if (name && (attributes[i] == DW_AT_name || g_str_has_prefix(name, "_Z") ||
                     g_str_has_prefix(name, "_R")))
            return g_strdup(name);
    }
    return NULL;
}

// Sets the file and line of `place` to where `call` was made.
static void set_call_site(struct source_place *place, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        place->line = MIN(number, INT_MAX);
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(unit, &files, &count) == 0 && number < count)
        place->file = g_strdup(dwarf_filesrc(files, number, NULL, NULL));
}

GArray *source_lines_at(struct source_lines *lines, uint64_t address)
{
    Dwarf_Die *unit = find_piece(lines->units, address);
    if (!unit)
        return NULL;
    GArray *places = source_places_new();
    struct source_place place = {0};
    Dwarf_Addr unit_base = 0;
    dwarf_lowpc(unit, &unit_base);
    Dwarf_Die *function = function_at(lines, unit, unit_base, address);
    Dwarf_Die scope = function ? *function : *unit;
    for (int depth = 0; function && depth < DEPTH_LIMIT && descend(&scope, unit_base, address);
         depth++) {
        char *callee =
            dwarf_tag(&scope) == DW_TAG_inlined_subroutine ? function_name(&scope) : NULL;
        if (callee) {
            set_call_site(&place, unit, &scope);
            g_array_prepend_val(places, place);
            place = (struct source_place){callee};
        }
    }
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    if (row && dwarf_lineno(row, &place.line) == 0)
        place.file = g_strdup(dwarf_linesrc(row, NULL, NULL));
    return g_array_prepend_val(places, place);
}
