// The input is Go's function table, and its own trees of inlined calls.
#include "profiler/stacks/elf/gopclntab.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(const struct gopclntab *table, uint64_t address)
{
    struct go_function function;
    if (!gopclntab_function_at(table, address, &function))
        return;
    g_assert_cmpuint(address - function.address, <, function.size);
    gopclntab_frame_bytes(table, &function, address);
    struct go_location calls[8];
    size_t count = gopclntab_locate(table, &function, address, calls, G_N_ELEMENTS(calls));
    g_assert_true(count >= 1 && count <= G_N_ELEMENTS(calls));
    g_assert_cmpstr(calls[count - 1].function, ==, function.name);
    for (size_t i = 0; i < count; i++) {
        g_free(g_strconcat(calls[i].function, calls[i].file, NULL)); // both end within the input
        g_assert_cmpint(calls[i].line, >=, 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    struct gopclntab *table =
        gopclntab_new(&(struct gopclntab_input){data, size, 1, data, size}, &error);
    g_assert_true(!table != !error);
    for (size_t i = 0; table && i < gopclntab_count(table); i++) {
        struct go_function function;
        gopclntab_function(table, i, &function);
        for (uint64_t quarter = 0; quarter <= 4; quarter++)
            look_up(table, function.address + function.size * quarter / 4);
    }
    gopclntab_free(table);
    return 0;
}
