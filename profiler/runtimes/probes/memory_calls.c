// Decoding all of a binary would take seconds. So its bytes are searched for what may be such a
// call, and only the functions that have one are decoded.
#include "profiler/runtimes/probes/memory_calls.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/instructions.h"
#include "profiler/stacks/elf/elf_file.h"

#define FUNCTION_LIMIT_BYTES (1 << 18)
#define CALLEE_LIMIT 64

static const struct {
    const char *name;
    int number;
} entry_points[] = {
    {"mmap", SYS_mmap},     {"mmap64", SYS_mmap},  {"mprotect", SYS_mprotect},
    {"mremap", SYS_mremap}, {"syscall", ANY_CALL},
};

// An entry point's code, its stub, or the slot that holds its address.
struct callee {
    uint64_t address;
    int number;
};

struct memory_search {
    struct binary *binary;
    GArray *callees, *calls;
    uint64_t decoded_to;
};

static void add_functions(struct memory_search *search, const GArray *functions, int number)
{
    for (guint i = 0; i < functions->len && search->callees->len < CALLEE_LIMIT; i++) {
        struct callee callee = {g_array_index(functions, struct binary_symbol, i).address, number};
        g_array_append_val(search->callees, callee);
    }
}

static void add_import(const GElf_Rela *relocation, const char *name, void *data)
{
    struct memory_search *search = data;
    for (size_t i = 0; name && i < G_N_ELEMENTS(entry_points); i++) {
        struct callee slot = {relocation->r_offset, entry_points[i].number};
        if (!g_str_equal(name, entry_points[i].name) || search->callees->len >= CALLEE_LIMIT)
            continue;
        g_autoptr(GArray) stubs = lookup_stubs(search->binary, name);
        g_array_append_val(search->callees, slot);
        add_functions(search, stubs, slot.number);
    }
}

int memory_search_number(const struct memory_search *search, uint64_t address)
{
    for (guint i = 0; i < search->callees->len; i++)
        if (g_array_index(search->callees, struct callee, i).address == address)
            return g_array_index(search->callees, struct callee, i).number;
    return 0;
}

void memory_search_add(struct memory_search *search, uint64_t function, uint64_t number,
                       const uint64_t *arguments)
{
    if (!memory_search_wants(number))
        return;
    struct memory_call call = {function, (int)number};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    g_array_append_val(search->calls, call);
}

static void decode_function(struct memory_search *search, const struct binary_symbol *function)
{
    size_t size = MIN(function->size, FUNCTION_LIMIT_BYTES);
    g_autofree uint8_t *code = g_malloc(size);
    size = binary_read(search->binary, function->address, code, size);
    memory_search_function(search, function->address, code, size);
    search->decoded_to = function->address + function->size;
}

static void search_segment(struct memory_search *search, const GElf_Phdr *segment)
{
    uint8_t chunk[1 << 16];
    for (uint64_t done = 0; done < segment->p_filesz;
         done += sizeof chunk - LOOK_BACK_BYTES - CALL_BYTES) {
        uint64_t start = segment->p_vaddr + done;
        size_t got = binary_read(search->binary, start, chunk, sizeof chunk);
        if (got == 0)
            return;
        struct binary_symbol function;
        size_t end = got - MIN(got, CALL_BYTES - 1);
        for (size_t i = done ? LOOK_BACK_BYTES : 0;
             (i = memory_search_next(search, chunk, i, end, start)) < end; i++)
            if (start + i >= search->decoded_to &&
                binary_function_at(search->binary, start + i, &function))
                decode_function(search, &function);
    }
}

GArray *memory_calls_find(struct binary *binary)
{
    g_autoptr(GArray) callees = g_array_new(false, false, sizeof(struct callee));
    struct memory_search search = {binary, callees,
                                   g_array_new(false, false, sizeof(struct memory_call))};
    if (!instructions_are_native(binary))
        return search.calls;
    elf_file_relocations(binary_elf(binary), add_import, &search);
    for (size_t i = 0; i < G_N_ELEMENTS(entry_points); i++) {
        g_autoptr(GArray) own = binary_find_symbols(binary, entry_points[i].name);
        add_functions(&search, own, entry_points[i].number);
    }
    const GArray *segments = binary_segments(binary);
    for (guint i = 0; i < segments->len; i++)
        if (g_array_index(segments, GElf_Phdr, i).p_flags & PF_X)
            search_segment(&search, &g_array_index(segments, GElf_Phdr, i));
    return search.calls;
}
