#include "profiler/runtimes/go/go_program.h"

#include "profiler/stacks/elf/elf_file.h"

#define BUILD_INFO_HEADER_BYTES 32
#define BUILD_INFO_FLAGS 15
#define INLINE_STRINGS 2 // a flag, since Go 1.18
#define CODE_BYTES 512

char *go_program_version(struct binary *binary)
{
    GElf_Shdr header;
    uint8_t bytes[BUILD_INFO_HEADER_BYTES + 1 + INT8_MAX + 1] = {0};
    if (!elf_file_section(binary_elf(binary), ".go.buildinfo", &header))
        return NULL;
    binary_read(binary, header.sh_addr, bytes, sizeof bytes - 1);
    const uint8_t *length = bytes + BUILD_INFO_HEADER_BYTES;
    return bytes[BUILD_INFO_FLAGS] & INLINE_STRINGS && *length <= INT8_MAX
               ? g_strndup((const char *)length + 1, *length)
               : NULL;
}

static GArray *tables_used(struct binary *binary, const char *function)
{
    g_autoptr(GArray) found = binary_find_symbols(binary, function);
    GArray *tables = g_array_new(false, false, sizeof(struct go_table));
    const struct binary_symbol *symbol = found->len ? (struct binary_symbol *)found->data : NULL;
    uint8_t code[CODE_BYTES];
    if (symbol)
        go_program_find_tables(
            code, binary_read(binary, symbol->address, code, MIN(symbol->size, sizeof code)),
            symbol->address, tables);
    return tables;
}

// Both ends of a wait begin by finding their bucket in it.
struct go_table go_program_semaphores(struct binary *binary)
{
    g_autoptr(GArray) released = tables_used(binary, "runtime.semrelease1");
    g_autoptr(GArray) acquired = tables_used(binary, "runtime.semacquire1");
    for (guint i = 0; released->len && i < acquired->len; i++)
        if (g_array_index(acquired, struct go_table, i).address ==
            g_array_index(released, struct go_table, 0).address)
            return g_array_index(acquired, struct go_table, i);
    return (struct go_table){0};
}
