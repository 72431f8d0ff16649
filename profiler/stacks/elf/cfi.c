#include "profiler/stacks/elf/cfi.h"

#include "profiler/stacks/by_address.h"
#include "profiler/stacks/elf/elf_file.h"
#include "profiler/stacks/elf/segments.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

// libdw reads every debug section to get at .debug_frame, and the recorder waits meanwhile.
#define DEBUG_FRAME_DWARF_BYTES_LIMIT (32 << 20)
// For a file with no section headers: the size of the file, and of its .eh_frame.
#define SECTIONLESS_FILE_BYTES_LIMIT (256 << 20)
#define SECTIONLESS_FRAME_BYTES_LIMIT (64 << 20)
// Beside SAVED_SAME and the negative offsets: the register is undefined in the caller.
#define SAVED_LOST 1

struct cfi {
    Elf *elf, *whole_elf;
    Dwarf_CFI *eh_frame;
    Elf_Data *data;
    struct cfi_section section;
    GArray *entries; // struct cfi_entry; NULL until needed

    bool sought_debug_frame;
    Elf *debug_elf;
    Dwarf *dwarf;
};

// Without section headers, .eh_frame_hdr says where .eh_frame starts: in its second word, which is
// encoded as its second byte says. A zero length ends it.
static void find_section_by_segments(struct cfi *cfi)
{
    GElf_Phdr segment;
    uint64_t address = 0;
    for (int i = 0; gelf_getphdr(cfi->elf, i, &segment); i++) {
        Elf_Data *index = segment.p_type == PT_GNU_EH_FRAME
                              ? elf_getdata_rawchunk(cfi->elf, segment.p_offset, 8, ELF_T_SWORD)
                              : NULL;
        if (index && ((uint8_t *)index->d_buf)[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
            address = segment.p_vaddr + 4 + ((int32_t *)index->d_buf)[1];
    }
    if (address)
        cfi->data = segments_data(cfi->elf, address, SECTIONLESS_FRAME_BYTES_LIMIT, ELF_T_BYTE);
    cfi->section.address = address;
}

// With no section to go by, libdw has libelf read the whole file, which then loses track of the
// sections that it had read before. So that is done first, on a handle of its own.
static Elf *read_whole(int fd)
{
    struct stat status;
    Elf *elf = fstat(fd, &status) == 0 && status.st_size <= SECTIONLESS_FILE_BYTES_LIMIT
                   ? elf_file_begin(fd)
                   : NULL;
    if (elf && !elf_rawfile(elf, NULL))
        g_clear_pointer(&elf, elf_end);
    return elf;
}

struct cfi *cfi_new(Elf *elf, int fd)
{
    struct cfi *cfi = g_new0(struct cfi, 1);
    cfi->elf = elf;
    if (!elf)
        return cfi;
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, ".eh_frame", &header);
    if (section) {
        cfi->data = elf_file_data(section);
        cfi->section.address = header.sh_addr;
    } else {
        find_section_by_segments(cfi);
        if (cfi->data && fd >= 0)
            elf = cfi->whole_elf = read_whole(fd);
    }
    if (cfi->data) {
        cfi->section.bytes = cfi->data->d_buf;
        cfi->section.size = cfi->data->d_size;
        cfi->eh_frame = dwarf_getcfi_elf(elf);
    }
    return cfi;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->eh_frame);
    elf_end(cfi->whole_elf);
    dwarf_end(cfi->dwarf);
    elf_end(cfi->debug_elf);
    g_clear_pointer(&cfi->entries, g_array_unref);
    g_free(cfi);
}

// Where a register is saved, as in `struct rule`. False if that cannot express it.
static bool read_saved(Dwarf_Frame *frame, int number, int16_t *saved)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    *saved = SAVED_LOST;
    if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0)
        return false;
    if (count == 0) {
        *saved = ops ? SAVED_LOST : SAVED_SAME;
        return true;
    }
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return false;
    int64_t offset = (int64_t)ops[1].number;
    if (offset >= 0 || offset < INT16_MIN)
        return false;
    *saved = offset;
    return true;
}

static bool read_cfa(Dwarf_Frame *frame, struct rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops[0].atom != DW_OP_bregx)
        return false;
    int64_t base = (int64_t)ops[0].number, offset = (int64_t)ops[0].number2;
    rule->kind = base == arch.sp ? RULE_SP : RULE_FP;
    rule->cfa_offset = (int32_t)offset;
    return (base == arch.sp || base == arch.fp) && rule->cfa_offset == offset;
}

static bool divides(const Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i].atom == DW_OP_div || ops[i].atom == DW_OP_mod)
            return true;
    return false;
}

// No compiler's expression divides, and a division that overflows would raise SIGFPE in libunwind.
static bool is_safe_to_evaluate(Dwarf_Frame *frame)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || divides(ops, count))
        return false;
    for (int number = 0; number < arch.register_count; number++)
        if (dwarf_frame_register(frame, number, storage, &ops, &count) != 0 || divides(ops, count))
            return false;
    return true;
}

static bool read_rule(Dwarf_CFI *table, uint64_t address, struct rule *rule)
{
    g_autofree Dwarf_Frame *frame = NULL;
    if (!table || dwarf_cfi_addrframe(table, address, &frame) != 0)
        return false;
    bool is_signal;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    *rule = (struct rule){.flags = is_signal ? RULE_INTERRUPTS : 0};

    bool is_simple = read_saved(frame, return_register, &rule->return_offset);
    if (is_simple && rule->return_offset == SAVED_LOST) {
        rule->kind = RULE_OUTERMOST;
        return true;
    }
    is_simple = is_simple && (rule->return_offset < 0 || return_register == LINK_REGISTER) &&
                !is_signal && read_cfa(frame, rule);
    for (int i = 0; is_simple && i < CALLEE_SAVED_COUNT; i++) {
        is_simple = read_saved(frame, arch.callee_saved[i], &rule->saved[i]);
        // libdw's defaults for x86-64 list rax where they mean rbx, so that an untouched rbx reads
        // as undefined. No function may really lose a callee-saved register.
        if (rule->saved[i] == SAVED_LOST)
            rule->saved[i] = SAVED_SAME;
    }
    if (!is_simple)
        rule->kind = is_safe_to_evaluate(frame) ? RULE_COMPLEX : RULE_OPAQUE;
    static const int16_t none_saved[CALLEE_SAVED_COUNT] = {SAVED_SAME};
    if (rule->kind == RULE_SP && rule->return_offset <= -8 &&
        rule->cfa_offset >= -rule->return_offset)
        rule->flags |=
            RULE_PLAIN | (memcmp(rule->saved, none_saved, sizeof none_saved) != 0 ? RULE_SAVES : 0);
    return true;
}

bool cfi_rule(struct cfi *cfi, uint64_t address, struct rule *rule)
{
    return read_rule(cfi->eh_frame, address, rule);
}

bool cfi_debug_rule(struct cfi *cfi, int dwarf_fd, uint64_t address, struct rule *rule)
{
    if (!cfi->sought_debug_frame && cfi->elf && dwarf_fd >= 0) {
        GElf_Shdr header;
        cfi->sought_debug_frame = true;
        cfi->debug_elf = elf_file_begin(dwarf_fd);
        if (elf_file_section(cfi->debug_elf, ".debug_frame", &header) &&
            elf_file_dwarf_bytes(cfi->debug_elf) <= DEBUG_FRAME_DWARF_BYTES_LIMIT)
            cfi->dwarf = dwarf_begin_elf(cfi->debug_elf, DWARF_C_READ, NULL);
    }
    return cfi->dwarf && read_rule(dwarf_getcfi(cfi->dwarf), address, rule);
}

// 0 for the encodings that no linker uses for addresses of code.
static size_t encoded_bytes(uint8_t encoding)
{
    int format = encoding & 0x07;
    if (format == DW_EH_PE_udata4)
        return 4;
    return format == DW_EH_PE_absptr || format == DW_EH_PE_udata8 ? 8 : 0;
}

static uint64_t read_encoded(const uint8_t *bytes, uint8_t encoding)
{
    uint64_t value = 0;
    memcpy(&value, bytes, encoded_bytes(encoding));
    return (encoding & 0x0f) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
}

// How the entries that share `cie` encode their addresses: the datum of its augmentation 'R'.
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    size_t at = 0;
    for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
         letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[at];
        if (*letter == 'P')
            at += 1 + encoded_bytes(cie->augmentation_data[at]);
        else if (*letter == 'L')
            at++;
    }
    return DW_EH_PE_absptr;
}

static void add_entry(struct cfi *cfi, const Dwarf_FDE *fde, Dwarf_Off offset, uint8_t encoding)
{
    size_t width = encoded_bytes(encoding);
    if (!width || fde->end < fde->start + 2 * width)
        return;
    struct cfi_entry entry = {read_encoded(fde->start, encoding),
                              read_encoded(fde->start + width, encoding), offset};
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        entry.start += cfi->section.address + (fde->start - cfi->section.bytes);
    if (entry.size)
        g_array_append_val(cfi->entries, entry);
}

// libdw finds an address's rules but not its function's bounds, so the entries are listed here.
static GArray *entries_of(struct cfi *cfi)
{
    if (cfi->entries)
        return cfi->entries;
    cfi->entries = g_array_new(false, false, sizeof(struct cfi_entry));
    if (!cfi->data)
        return cfi->entries;
    const unsigned char *ident = (const unsigned char *)elf_getident(cfi->elf, NULL);
    g_autoptr(GHashTable) encodings = g_hash_table_new(NULL, NULL);
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(ident, cfi->data, true, at, &next, &entry) == 0;
         at = next) {
        void *encoding;
        if (dwarf_cfi_cie_p(&entry))
            g_hash_table_insert(encodings, GSIZE_TO_POINTER(at),
                                GUINT_TO_POINTER(address_encoding(&entry.cie)));
        else if (g_hash_table_lookup_extended(encodings, GSIZE_TO_POINTER(entry.fde.CIE_pointer),
                                              NULL, &encoding))
            add_entry(cfi, &entry.fde, at, GPOINTER_TO_UINT(encoding));
    }
    g_array_sort(cfi->entries, by_address_compare);
    return cfi->entries;
}

const struct cfi_entry *cfi_entry_at(struct cfi *cfi, uint64_t address)
{
    const struct cfi_entry *entry = by_address_floor(entries_of(cfi), address);
    return entry && address - entry->start < entry->size ? entry : NULL;
}

void cfi_narrow_gap(struct cfi *cfi, uint64_t address, uint64_t *start, uint64_t *end)
{
    size_t rank = by_address_rank(entries_of(cfi), address);
    const struct cfi_entry *entries = (const struct cfi_entry *)cfi->entries->data;
    if (rank > 0)
        *start = MAX(*start, entries[rank - 1].start + entries[rank - 1].size);
    if (rank < cfi->entries->len)
        *end = MIN(*end, entries[rank].start);
}

const struct cfi_section *cfi_section(const struct cfi *cfi)
{
    return &cfi->section;
}
