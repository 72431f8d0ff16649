#include "profiler/stacks/elf/go_binary.h"

#include "profiler/arch/arch.h"
#include "profiler/stacks/elf/elf_file.h"

// Words of the runtime's moduledata. Go 1.20 put two more before `gofunc`.
enum { WORD_HEADER, WORD_NAMES, WORD_TEXT = 22, WORD_GOFUNC_1_18 = 38, WORD_GOFUNC_1_20 = 40 };
enum { HEADER_NAMES_OFFSET = 32, HEADER_1_18_FIRST_BYTE = 0xf0 };

// Returns the table's address, or 0. An external linker merges it into another section of a PIE.
static uint64_t find_table(Elf *elf, struct gopclntab_input *input)
{
    GElf_Shdr header;
    Elf_Scn *own = elf_file_section(elf, ".gopclntab", &header);
    if (!own)
        own = elf_file_section(elf, ".data.rel.ro.gopclntab", &header);
    if (!own && !elf_file_section(elf, ".go.buildinfo", &header))
        return 0;
    Elf_Data *data = elf_file_data(own ? own : elf_file_section(elf, ".data.rel.ro", &header));
    for (size_t at = 0; data && at < data->d_size; at += 8) {
        const uint8_t *bytes = (const uint8_t *)data->d_buf + at;
        if (own || gopclntab_has_header(bytes, data->d_size - at)) {
            input->bytes = bytes;
            input->size = data->d_size - at;
            return header.sh_addr + at;
        }
    }
    return 0;
}

struct loaded_words {
    uint64_t address, *words;
    size_t count;
};

// lld leaves a PIE's pointers as zeros, with their values in the relocations alone.
static void relocate(const GElf_Rela *relocation, G_GNUC_UNUSED const char *name, void *data)
{
    struct loaded_words *loaded = data;
    uint64_t index = (relocation->r_offset - loaded->address) / 8;
    if (GELF_R_TYPE(relocation->r_info) == arch.relative_relocation && index < loaded->count)
        loaded->words[index] = relocation->r_addend;
}

static void find_func_data(Elf *elf, uint64_t address, struct gopclntab_input *input)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            address - header.sh_addr >= header.sh_size)
            continue;
        Elf_Data *data = elf_file_data(section);
        if (data && address - header.sh_addr < data->d_size) {
            input->func_data = (const uint8_t *)data->d_buf + (address - header.sh_addr);
            input->func_data_size = data->d_size - (address - header.sh_addr);
        }
    }
}

// The moduledata has no symbol in a stripped file. It is known by its first two pointers.
static void read_module_data(Elf *elf, uint64_t table_address, struct gopclntab_input *input)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".go.module", &header);
    Elf_Data *data =
        elf_file_data(section ? section : elf_file_section(elf, ".noptrdata", &header));
    if (!data)
        return;
    g_autofree uint64_t *words = g_memdup2(data->d_buf, data->d_size);
    struct loaded_words loaded = {header.sh_addr, words, data->d_size / 8};
    elf_file_relocations(elf, relocate, &loaded);

    uint64_t names_offset;
    memcpy(&names_offset, input->bytes + HEADER_NAMES_OFFSET, sizeof names_offset);
    size_t gofunc = input->bytes[0] == HEADER_1_18_FIRST_BYTE ? WORD_GOFUNC_1_18 : WORD_GOFUNC_1_20;
    for (size_t i = 0; i + gofunc < loaded.count; i++) {
        if (words[i + WORD_HEADER] == table_address &&
            words[i + WORD_NAMES] == table_address + names_offset) {
            input->text_address = words[i + WORD_TEXT];
            find_func_data(elf, words[i + gofunc], input);
            return;
        }
    }
}

struct gopclntab *go_binary_load(Elf *elf, GError **error)
{
    struct gopclntab_input input = {0};
    uint64_t address = find_table(elf, &input);
    if (!address)
        return NULL;
    if (gopclntab_has_header(input.bytes, input.size))
        read_module_data(elf, address, &input);
    return gopclntab_new(&input, error);
}
