#include "profiler/runtimes/go/go_program.h"

#include "profiler/arch/aarch64/encoding.h"

// adrp xA, page; add xA, xA, #offset; add xB, xA, xC, lsl #shift
//
// An entry is padded to a cache line, which is 64 bytes to older versions and 128 to newer ones.
void go_program_find_tables(const uint8_t *code, size_t size, uint64_t address, GArray *tables)
{
    uint32_t words[3];
    for (size_t at = 0; at + sizeof words <= size; at += INSTRUCTION_BYTES) {
        memcpy(words, code + at, sizeof words);
        uint32_t page = words[0], offset = words[1], index = words[2];
        unsigned shift = a64_field(index, 10, 6);
        if (!a64_is_adrp(page) || (offset & 0xffc00000) != 0x91000000 ||
            a64_rn(offset) != a64_rd(page) || (index & 0xffe00000) != 0x8b000000 ||
            a64_rn(index) != a64_rd(offset) || (shift != 6 && shift != 7))
            continue;
        struct go_table table = {a64_address(page, address + at) + a64_field(offset, 10, 12),
                                 1U << shift};
        g_array_append_val(tables, table);
    }
}
