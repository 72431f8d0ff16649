#include "profiler/stacks/unwind_dwarf.h"

#include "profiler/stacks/elf/cfi.h"

#include <libunwind.h>

// Exported for remote unwinders, but not declared in libunwind's headers.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                        void *);

// libunwind wants a table of functions in the target's memory. It is given one with the single
// entry that it needs, at an address where nothing is ever mapped.
#define TABLE_ADDRESS 8
// An expression can loop, and libunwind reads each of its operations through us.
#define READS_A_STEP 200000
#define RED_ZONE_BYTES 128

struct unwind_dwarf {
    unw_addr_space_t address_space;
    const struct space *space;
    const struct capture *capture;
    struct registers registers;
    uint64_t below_sp;
    int reads_left;

    const struct mapping *mapping; // of the function that was last looked up
    int32_t table[2];              // its start and its entry in .eh_frame, from its start
};

static int find_proc_info(unw_addr_space_t address_space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *data)
{
    struct unwind_dwarf *unwinder = data;
    const struct mapping *mapping = space_find(unwinder->space, pc);
    struct cfi *cfi = mapping && mapping->binary ? binary_cfi(mapping->binary) : NULL;
    const struct cfi_entry *entry = cfi ? cfi_entry_at(cfi, pc - mapping->bias) : NULL;
    if (!entry)
        return -UNW_EINVAL; // after UNW_ENOINFO it would guess
    unwinder->mapping = mapping;
    unwinder->table[1] = (int32_t)(cfi_section(cfi)->address + entry->offset - entry->start);
    uint64_t start = entry->start + mapping->bias;
    unw_dyn_info_t table = {
        .start_ip = start,
        .end_ip = start + entry->size,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = start, .table_data = TABLE_ADDRESS, .table_len = 1},
    };
    return search_unwind_table(address_space, pc, &table, info, need_unwind_info, data);
}

// libunwind reads whole aligned words, which may reach over either end of the section.
static bool read_eh_frame(const struct mapping *mapping, uint64_t address, unw_word_t *word)
{
    if (!mapping || !mapping->binary)
        return false;
    const struct cfi_section *section = cfi_section(binary_cfi(mapping->binary));
    uint64_t offset = address - mapping->bias - section->address;
    if (offset < section->size && section->size - offset >= sizeof *word) {
        memcpy(word, section->bytes + offset, sizeof *word);
        return true;
    }
    *word = 0;
    return binary_read(mapping->binary, address - mapping->bias, word, sizeof *word) > 0;
}

static bool read_word(struct unwind_dwarf *unwinder, uint64_t address, unw_word_t *word)
{
    if (capture_word(unwinder->capture, address, word))
        return true;
    uint64_t depth = unwinder->capture->registers.value[arch.sp] - address;
    if (unwinder->below_sp && depth > 0 && depth <= RED_ZONE_BYTES) {
        *word = unwinder->below_sp;
        return true;
    }
    if (address == TABLE_ADDRESS) {
        memcpy(word, unwinder->table, sizeof *word);
        return true;
    }
    if (read_eh_frame(unwinder->mapping, address, word))
        return true;
    // A cached rule's expression is read with no look-up first. Its code is mapped just below it.
    const struct mapping *below = NULL, *next;
    for (size_t i = 0; (next = space_mapping(unwinder->space, i)) && next->start <= address; i++)
        below = next;
    return read_eh_frame(below, address, word);
}

static int access_mem(G_GNUC_UNUSED unw_addr_space_t address_space, unw_word_t address,
                      unw_word_t *word, int write, void *data)
{
    struct unwind_dwarf *unwinder = data;
    return !write && unwinder->reads_left-- > 0 && read_word(unwinder, address, word) ? 0
                                                                                      : -UNW_EINVAL;
}

static int access_reg(G_GNUC_UNUSED unw_addr_space_t address_space, unw_regnum_t number,
                      unw_word_t *value, int write, void *data)
{
    const struct registers *registers = &((struct unwind_dwarf *)data)->registers;
    if (write || number < 0 || number >= arch.register_count ||
        !(registers->known & REGISTER_BIT(number)))
        return -UNW_EBADREG;
    *value = registers->value[number];
    return 0;
}

static int access_fpreg(G_GNUC_UNUSED unw_addr_space_t address_space,
                        G_GNUC_UNUSED unw_regnum_t number, G_GNUC_UNUSED unw_fpreg_t *value,
                        G_GNUC_UNUSED int write, G_GNUC_UNUSED void *data)
{
    return -UNW_EBADREG;
}

static void put_unwind_info(G_GNUC_UNUSED unw_addr_space_t address_space,
                            G_GNUC_UNUSED unw_proc_info_t *info, G_GNUC_UNUSED void *data)
{
}

static int get_dyn_info_list_addr(G_GNUC_UNUSED unw_addr_space_t address_space,
                                  G_GNUC_UNUSED unw_word_t *address, G_GNUC_UNUSED void *data)
{
    return -UNW_ENOINFO;
}

struct unwind_dwarf *unwind_dwarf_new(bool caches)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_proc_info,
        .put_unwind_info = put_unwind_info,
        .get_dyn_info_list_addr = get_dyn_info_list_addr,
        .access_mem = access_mem,
        .access_reg = access_reg,
        .access_fpreg = access_fpreg,
    };
    struct unwind_dwarf *unwinder = g_new0(struct unwind_dwarf, 1);
    unwinder->address_space = unw_create_addr_space(&accessors, 0);
    g_assert(unwinder->address_space);
    unw_set_caching_policy(unwinder->address_space, caches ? UNW_CACHE_GLOBAL : UNW_CACHE_NONE);
    return unwinder;
}

void unwind_dwarf_free(struct unwind_dwarf *unwinder)
{
    if (!unwinder)
        return;
    unw_destroy_addr_space(unwinder->address_space);
    g_free(unwinder);
}

static bool begin(struct unwind_dwarf *unwinder, unw_cursor_t *cursor, const struct space *space,
                  const struct capture *capture, const struct registers *registers,
                  uint64_t below_sp)
{
    unwinder->space = space;
    unwinder->below_sp = below_sp;
    unwinder->capture = capture;
    unwinder->registers = *registers;
    unwinder->mapping = NULL;
    unwinder->reads_left = READS_A_STEP;
    return unw_init_remote(cursor, unwinder->address_space, unwinder) == 0;
}

bool unwind_dwarf_step(struct unwind_dwarf *unwinder, const struct space *space,
                       const struct capture *capture, uint64_t below_sp,
                       struct registers *registers)
{
    unw_cursor_t cursor;
    if (!begin(unwinder, &cursor, space, capture, registers, below_sp) || unw_step(&cursor) <= 0)
        return false;
    registers->known = 0;
    for (int number = 0; number < arch.register_count; number++)
        if (unw_get_reg(&cursor, number, &registers->value[number]) == 0)
            registers->known |= REGISTER_BIT(number);
    return registers->known & REGISTER_BIT(arch.pc) && registers->known & REGISTER_BIT(arch.sp);
}

size_t unwind_dwarf_stack(struct unwind_dwarf *unwinder, const struct space *space,
                          const struct capture *capture, uint64_t *pcs, size_t limit)
{
    unw_cursor_t cursor;
    size_t count = 0;
    bool more = begin(unwinder, &cursor, space, capture, &capture->registers, 0);
    while (more && count < limit && unw_get_reg(&cursor, UNW_REG_IP, &pcs[count]) == 0) {
        count++;
        unwinder->reads_left = READS_A_STEP;
        more = unw_step(&cursor) > 0;
    }
    return count;
}
