#include "profiler/stacks/elf/split_dwarf.h"

#include "profiler/host/files.h"
#include "profiler/stacks/elf/elf_file.h"

#include <dwarf.h>

enum part { INFO, ABBREVIATIONS, STRING_OFFSETS, RANGE_LISTS, STRINGS, ADDRESSES, RANGES, PARTS };

// The last two are the skeleton's, without ".dwo". `column` is a package's number for a section, if
// each unit has a piece of it.
static const struct {
    const char *name;
    uint32_t column;
} parts[PARTS] = {
    {".debug_info.dwo", 1},     {".debug_abbrev.dwo", 3}, {".debug_str_offsets.dwo", 6},
    {".debug_rnglists.dwo", 8}, {".debug_str.dwo"},       {".debug_addr.dwo"},
    {".debug_ranges.dwo"}};

struct slice {
    uint8_t *bytes;
    size_t size;
};

struct split_dwarf {
    Elf *elf;
    char *path, *missing;
    Elf *package; // NULL if there is none
    bool has_sought_package;
    GString *section_names;
    GPtrArray *dwarfs, *elves;
    uint64_t bytes;
};

static void end_dwarf(void *dwarf)
{
    dwarf_end(dwarf);
}

static void end_elf(void *elf)
{
    elf_end(elf);
}

struct split_dwarf *split_dwarf_new(Elf *elf, const char *path)
{
    struct split_dwarf split = {elf, g_strdup(path), .section_names = g_string_new_len("", 1),
                                g_ptr_array_new_with_free_func(end_dwarf),
                                g_ptr_array_new_with_free_func(end_elf)};
    for (enum part part = 0; part < PARTS; part++)
        g_string_append_len(split.section_names, parts[part].name,
                            (gssize)strlen(parts[part].name) + 1);
    return g_memdup2(&split, sizeof split);
}

void split_dwarf_free(struct split_dwarf *split)
{
    if (!split)
        return;
    g_ptr_array_unref(split->dwarfs);
    g_ptr_array_unref(split->elves);
    g_string_free(split->section_names, true);
    g_free(split->path);
    g_free(split->missing);
    g_free(split);
}

uint64_t split_dwarf_bytes(const struct split_dwarf *split)
{
    return split->bytes;
}

const char *split_dwarf_missing(const struct split_dwarf *split)
{
    return split->missing;
}

// Empty if there is none.
static struct slice section_of(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, name, &header);
    if (section && header.sh_flags & SHF_COMPRESSED)
        elf_compress(section, 0, 0);
    Elf_Data *data = elf_file_data(section);
    return data ? (struct slice){data->d_buf, data->d_size} : (struct slice){0};
}

static struct slice slice_of(struct slice whole, uint64_t offset, uint64_t size)
{
    return offset < whole.size
               ? (struct slice){whole.bytes + offset, MIN(size, whole.size - offset)}
               : (struct slice){0};
}

// Reads all that is wanted of it, so that it holds no descriptor.
static Elf *open_file(struct split_dwarf *split, const char *path, uint64_t room_bytes)
{
    int fd = file_open(-1, path);
    g_autoptr(Elf) elf = fd < 0 ? NULL : elf_file_begin(fd);
    uint64_t bytes = elf ? elf_file_dwarf_bytes(elf) : 0;
    if (bytes == 0 || bytes > room_bytes) {
        file_close(fd);
        return NULL;
    }
    for (enum part part = 0; part < ADDRESSES; part++)
        section_of(elf, parts[part].name);
    section_of(elf, ".debug_cu_index");
    elf_cntl(elf, ELF_C_FDDONE);
    file_close(fd);
    split->bytes += bytes;
    g_ptr_array_add(split->elves, elf);
    return g_steal_pointer(&elf);
}

// The `index`th number of `bytes` bytes from `offset` on; 0 past the end.
static uint64_t number_at(struct slice slice, uint64_t offset, uint64_t index, size_t bytes)
{
    uint64_t number = 0;
    slice = slice_of(slice, offset + index * bytes, bytes);
    if (slice.size == bytes)
        memcpy(&number, slice.bytes, bytes);
    return number;
}

// A package's index has a header, a hash table of ids, the row for each, the section of each
// column, and then rows of offsets and rows of sizes. False if it lacks that unit.
static bool narrow_to_unit(struct slice index, uint64_t id, struct slice slices[PARTS])
{
    enum { HEADER_BYTES = 16, FIRST_WITH_RANGE_LISTS = 5 };
    uint64_t version = number_at(index, 0, 0, 2), columns = number_at(index, 0, 1, 4),
             units = number_at(index, 0, 2, 4),
             slots = MIN(number_at(index, 0, 3, 4), index.size / 8);
    uint64_t rows_at = HEADER_BYTES + 8 * slots, columns_at = rows_at + 4 * slots, row = 0;
    for (uint64_t slot = 0; !row && slot < slots; slot++)
        if (number_at(index, HEADER_BYTES, slot, 8) == id)
            row = number_at(index, rows_at, slot, 4);
    for (uint64_t column = 0; row && column < MIN(columns, 16); column++)
        for (enum part part = 0; part < STRINGS; part++)
            if (number_at(index, columns_at, column, 4) == parts[part].column &&
                (part != RANGE_LISTS || version >= FIRST_WITH_RANGE_LISTS))
                slices[part] =
                    slice_of(slices[part], number_at(index, columns_at, row * columns + column, 4),
                             number_at(index, columns_at, (units + row) * columns + column, 4));
    return row;
}

static Elf_Scn *add_section(Elf *elf, size_t name, uint32_t type, struct slice slice)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    if (data)
        *data = (Elf_Data){slice.bytes, ELF_T_BYTE, EV_CURRENT, slice.size, .d_align = 1};
    gelf_update_shdr(section,
                     &(GElf_Shdr){.sh_name = name, .sh_type = type, .sh_size = slice.size});
    return section;
}

static Dwarf *assemble(struct split_dwarf *split, Elf *model, const struct slice slices[PARTS])
{
    const struct slice *strings = &slices[STRINGS];
    GElf_Ehdr header;
    // libdw 0.188 reads on past a last string that has no end.
    if ((strings->size && strings->bytes[strings->size - 1]) || !gelf_getehdr(model, &header))
        return NULL;
    Elf *elf = elf_clone(model, ELF_C_EMPTY);
    if (!elf)
        return NULL;
    g_ptr_array_add(split->elves, elf);
    gelf_newehdr(elf, gelf_getclass(model));
    const GString *names = split->section_names;
    header.e_shstrndx = elf_ndxscn(
        add_section(elf, 0, SHT_STRTAB, (struct slice){(uint8_t *)names->str, names->len}));
    gelf_update_ehdr(elf, &header);
    for (size_t part = 0, name = 1; part < PARTS; name += strlen(parts[part++].name) + 1)
        if (slices[part].size)
            add_section(elf, name, SHT_PROGBITS, slices[part]);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (dwarf)
        g_ptr_array_add(split->dwarfs, dwarf);
    return dwarf;
}

// DWARF 5 has its own name for what began as an extension.
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned extension,
                               Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, standard, attribute) ?: dwarf_attr(die, extension, attribute);
}

static uint64_t id_of(Dwarf_Die *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static struct slice from_base(struct split_dwarf *split, const char *name, Dwarf_Attribute *base)
{
    Dwarf_Word offset = 0;
    dwarf_formudata(base, &offset);
    return slice_of(section_of(split->elf, name), offset, UINT64_MAX);
}

// A file from another build has another id.
static bool read_unit(struct split_dwarf *split, Elf *file, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    struct slice slices[PARTS];
    Dwarf_Attribute attribute;
    if (!file)
        return false;
    for (enum part part = 0; part < ADDRESSES; part++)
        slices[part] = section_of(file, parts[part].name);
    slices[ADDRESSES] = from_base(
        split, ".debug_addr", either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute));
    slices[RANGES] =
        from_base(split, ".debug_ranges", dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));
    if (file == split->package &&
        !narrow_to_unit(section_of(file, ".debug_cu_index"), id_of(skeleton), slices))
        return false;
    Dwarf *dwarf = assemble(split, file, slices);
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (unit->addr && id_of(unit) == id_of(skeleton))
            return true;
    return false;
}

bool split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton, uint64_t room_bytes,
                      Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
    *unit = *skeleton;
    if (!name)
        return true;
    if (!split->has_sought_package) {
        g_autofree char *path = g_strconcat(split->path, ".dwp", NULL);
        split->package = open_file(split, path, room_bytes);
        split->has_sought_package = true;
    }
    if (read_unit(split, split->package, skeleton, unit))
        return true;
    const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    g_autofree char *folder = g_path_get_dirname(split->path), *base = g_path_get_basename(name);
    g_autofree char *as_built = g_build_filename(*name == '/' ? "" : built_in ?: folder, name, NULL);
    g_autofree char *beside = g_build_filename(folder, base, NULL);
    if (read_unit(split, open_file(split, as_built, room_bytes), skeleton, unit) ||
        read_unit(split, open_file(split, beside, room_bytes), skeleton, unit))
        return true;
    split->missing = split->missing ?: g_steal_pointer(&base);
    return false;
}
