#include "profiler/stacks/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

// A sparse file can claim any size at no cost to its maker, and libelf reads what is claimed.
#define HOLE_BYTES_LIMIT (INT64_C(512) << 20)
#define SECTION_BYTES_LIMIT (UINT64_C(512) << 20)
#define BUILD_ID_BYTES_LIMIT 64

static Elf *checked(Elf *elf)
{
    GElf_Ehdr header;
    if (elf && elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header))
        return elf;
    elf_end(elf);
    return NULL;
}

// A file system that compresses also uses fewer blocks than a file's size, so holes are counted.
static bool is_hollow(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 ||
        status.st_size - status.st_blocks * S_BLKSIZE <= HOLE_BYTES_LIMIT)
        return false;
    off_t hole_bytes = 0;
    for (off_t data = 0, hole; (hole = lseek(fd, data, SEEK_HOLE)) >= 0;) {
        off_t next = lseek(fd, hole, SEEK_DATA);
        hole_bytes += (next < 0 ? status.st_size : next) - hole;
        if (next <= data)
            break;
        data = next;
    }
    return hole_bytes > HOLE_BYTES_LIMIT;
}

Elf *elf_file_begin(int fd)
{
    elf_version(EV_CURRENT);
    return fd < 0 || is_hollow(fd) ? NULL : checked(elf_begin(fd, ELF_C_READ, NULL));
}

Elf *elf_file_in_memory(GByteArray *image)
{
    elf_version(EV_CURRENT);
    return checked(elf_memory((char *)image->data, image->len));
}

// NULL if the section has no contents.
static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(section, header) ||
        header->sh_type == SHT_NOBITS)
        return NULL;
    return elf_strptr(elf, names, header->sh_name);
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (g_strcmp0(section_name(elf, section, header), name) == 0)
            return section;
    return NULL;
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_size > SECTION_BYTES_LIMIT)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

char *elf_file_hex(const void *bytes, size_t size)
{
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < MIN(size, BUILD_ID_BYTES_LIMIT); i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, false);
}

char *elf_file_build_id(Elf *elf)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size >= 2 ? elf_file_hex(bytes, size) : NULL;
}

void elf_file_hide_unused_dwarf(Elf *elf)
{
    static const char *const unused[] = {".debug_loc",     ".debug_loclists", ".debug_macro",
                                         ".debug_macinfo", ".debug_pubnames", ".debug_pubtypes"};
    for (size_t i = 0; i < G_N_ELEMENTS(unused); i++) {
        GElf_Shdr header;
        Elf_Scn *section = elf_file_section(elf, unused[i], &header);
        header.sh_type = SHT_NOBITS;
        if (section)
            gelf_update_shdr(section, &header);
    }
}

uint64_t elf_file_dwarf_bytes(Elf *elf)
{
    uint64_t total = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        const char *name = section_name(elf, section, &header);
        bool is_gnu_compressed = name && g_str_has_prefix(name, ".zdebug_");
        if (!is_gnu_compressed && !(name && g_str_has_prefix(name, ".debug_")))
            continue;
        uint64_t size = header.sh_size;
        if (is_gnu_compressed && elf_file_data(section))
            size = dwelf_scn_gnu_compressed_size(section);
        else if (header.sh_flags & SHF_COMPRESSED && elf_file_data(section) &&
                 gelf_getchdr(section, &compression))
            size = compression.ch_size;
        total += MIN(size, UINT64_C(1) << 40);
    }
    return total;
}

static const char *symbol_name(Elf *elf, size_t table_index, size_t index)
{
    Elf_Scn *table = elf_getscn(elf, table_index);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!index || !gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_file_data(table), index, &symbol))
        return NULL;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

void elf_file_relocations(Elf *elf, void (*visit)(const GElf_Rela *, const char *, void *),
                          void *data)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *table = elf_file_data(section);
        GElf_Rela relocation;
        for (int i = 0; table && gelf_getrela(table, i, &relocation); i++)
            visit(&relocation, symbol_name(elf, header.sh_link, GELF_R_SYM(relocation.r_info)),
                  data);
    }
}
