#include "profiler/runtimes/go/go_program.h"

#include "profiler/stacks/elf/elf_file.h"

#define BUILD_INFO_HEADER_BYTES 32
#define BUILD_INFO_FLAGS 15
#define INLINE_STRINGS 2 // a flag, since Go 1.18
#define CODE_BYTES 512
#define LEA_BYTES 7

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

// The addresses (uint64_t) that the start of a function takes with `lea reg, [rip+N]`, in order.
static GArray *addresses_taken(struct binary *binary, const char *function)
{
    g_autoptr(GArray) found = binary_find_symbols(binary, function);
    GArray *addresses = g_array_new(false, false, sizeof(uint64_t));
    const struct binary_symbol *symbol = found->len ? (struct binary_symbol *)found->data : NULL;
    uint8_t code[CODE_BYTES];
    size_t size =
        symbol ? binary_read(binary, symbol->address, code, MIN(symbol->size, sizeof code)) : 0;
    for (size_t at = 0; at + LEA_BYTES <= size; at++) {
        int32_t distance;
        memcpy(&distance, code + at + 3, sizeof distance);
        if ((code[at] & 0xfb) == 0x48 && code[at + 1] == 0x8d && (code[at + 2] & 0xc7) == 5)
            g_array_append_vals(addresses, &(uint64_t){symbol->address + at + LEA_BYTES + distance},
                                1);
    }
    return addresses;
}

// Both ends of a wait begin by finding their bucket in it.
uint64_t go_program_semaphores(struct binary *binary)
{
    g_autoptr(GArray) released = addresses_taken(binary, "runtime.semrelease1");
    g_autoptr(GArray) acquired = addresses_taken(binary, "runtime.semacquire1");
    for (guint i = 0; released->len && i < acquired->len; i++)
        if (g_array_index(acquired, uint64_t, i) == g_array_index(released, uint64_t, 0))
            return g_array_index(acquired, uint64_t, i);
    return 0;
}
