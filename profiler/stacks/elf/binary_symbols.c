// What binary.h says of functions and variables. It joins the symbol tables, Go's table and the
// bounds in the call frame information.
#include "profiler/stacks/elf/binary.h"

#include "profiler/stacks/elf/cfi.h"
#include "profiler/stacks/elf/elf_file.h"
#include "profiler/stacks/elf/gopclntab.h"
#include "profiler/stacks/elf/segments.h"
#include "profiler/stacks/elf/symbols.h"

// Code with neither symbol nor call frame information passes for one function up to this size.
#define GAP_BYTES_LIMIT (16 << 10)

bool binary_has_haskell(struct binary *binary)
{
    GElf_Shdr header;
    Elf_Data *compilers = elf_file_data(elf_file_section(binary_elf(binary), ".comment", &header));
    return (compilers && memmem(compilers->d_buf, compilers->d_size, "GHC ", 4)) ||
           symbols_mention_ghc(binary_symbol_table(binary));
}

static int compare_symbols(const void *left, const void *right)
{
    const struct binary_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return strcmp(a->name, b->name);
}

static struct binary_symbol go_symbol(const struct go_function *function)
{
    return (struct binary_symbol){function->name, function->address, function->size, true};
}

GArray *binary_find_symbols(struct binary *binary, const char *pattern)
{
    GArray *matches = g_array_new(false, false, sizeof(struct binary_symbol));
    symbols_match(binary_symbol_table(binary), pattern, matches);
    const struct gopclntab *go = binary_go(binary);
    for (size_t i = 0; go && i < gopclntab_count(go); i++) {
        if (symbols_name_matches(pattern, gopclntab_name(go, i))) {
            struct go_function function;
            gopclntab_function(go, i, &function);
            struct binary_symbol symbol = go_symbol(&function);
            g_array_append_val(matches, symbol);
        }
    }

    g_array_sort(matches, compare_symbols);
    struct binary_symbol *symbols = (struct binary_symbol *)matches->data;
    size_t kept = 0;
    for (size_t i = 0; i < matches->len; i++)
        if (kept == 0 || compare_symbols(&symbols[kept - 1], &symbols[i]) != 0)
            symbols[kept++] = symbols[i];
    return g_array_set_size(matches, kept);
}

// The stretch around `address` in which no symbol starts and no call frame information does.
static void find_gap(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
    const GElf_Phdr *segment = segments_at(binary_segments(binary), address);
    *start = segment ? segment->p_vaddr : 0;
    *end = UINT64_MAX;
    symbols_narrow_gap(binary_symbol_table(binary), address, start, end);
    cfi_narrow_gap(binary_cfi(binary), address, start, end);
}

uint64_t binary_gap_start(struct binary *binary, uint64_t address)
{
    uint64_t start, end;
    find_gap(binary, address, &start, &end);
    return start <= address && end - start <= GAP_BYTES_LIMIT ? start : address;
}

// Whether the code after a symbol of no size may be taken for its own. GHC gives local functions no
// symbol, and frame_dummy ends the start-up code that is linked just before a program's own.
static bool may_reach_on(struct binary *binary, const struct binary_symbol *symbol)
{
    return symbols_are_complete(binary_symbol_table(binary)) && !binary_has_haskell(binary) &&
           !g_str_equal(symbol->name, "frame_dummy");
}

bool binary_function_at(struct binary *binary, uint64_t address, struct binary_symbol *function)
{
    struct go_function go;
    if (binary_go(binary) && gopclntab_function_at(binary_go(binary), address, &go)) {
        *function = go_symbol(&go);
        return true;
    }
    bool has_symbol = symbols_at(binary_symbol_table(binary), address, true, function);
    if (has_symbol && function->size)
        return true;

    // A symbol with no size, as assembly often has, reaches to the end of its own call frame
    // information. With none, it reaches to the next function, if every function has a symbol.
    const struct cfi_entry *entry = cfi_entry_at(binary_cfi(binary), address);
    if (entry) {
        if (!has_symbol || function->address < entry->start)
            *function = (struct binary_symbol){.address = entry->start, .is_function = true};
        function->size = entry->start + entry->size - function->address;
        return true;
    }
    uint64_t start, end;
    find_gap(binary, address, &start, &end);
    if (!has_symbol || !may_reach_on(binary, function) || start != function->address ||
        end - start > GAP_BYTES_LIMIT)
        return false;
    function->size = end - start;
    return true;
}

bool binary_variable_at(struct binary *binary, uint64_t address, struct binary_symbol *variable)
{
    return symbols_at(binary_symbol_table(binary), address, false, variable) && variable->size;
}
