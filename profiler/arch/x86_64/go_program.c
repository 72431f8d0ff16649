#include "profiler/runtimes/go/go_program.h"

#define LEA_BYTES 7
#define CACHE_LINE_BYTES 64 // to which every version pads an entry

// lea reg, [rip+N]
void go_program_find_tables(const uint8_t *code, size_t size, uint64_t address, GArray *tables)
{
    for (size_t at = 0; at + LEA_BYTES <= size; at++) {
        int32_t distance;
        memcpy(&distance, code + at + 3, sizeof distance);
        struct go_table table = {address + at + LEA_BYTES + distance, CACHE_LINE_BYTES};
        if ((code[at] & 0xfb) == 0x48 && code[at + 1] == 0x8d && (code[at + 2] & 0xc7) == 5)
            g_array_append_val(tables, table);
    }
}
