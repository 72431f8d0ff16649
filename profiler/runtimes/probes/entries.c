#include "profiler/runtimes/probes/entries.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/stacks/elf/cfi.h"
#include "profiler/stacks/elf/gopclntab.h"

static bool is_called(struct binary *binary, const struct binary_symbol *symbol)
{
    g_autoptr(GArray) callees = g_array_new(false, false, sizeof *symbol);
    g_array_append_vals(callees, symbol, 1);
    g_autoptr(GArray) calls = instructions_find_branches(binary, callees, FLOW_CALL);
    return calls->len > 0;
}

// The cheapest evidence comes first.
static bool is_function(struct binary *binary, const struct binary_symbol *symbol)
{
    struct go_function go;
    if (binary_go(binary) && gopclntab_function_at(binary_go(binary), symbol->address, &go) &&
        go.address == symbol->address)
        return true;
    const struct cfi_entry *entry = cfi_entry_at(binary_cfi(binary), symbol->address);
    return (entry && entry->start == symbol->address) ||
           lookup_has_type(binary, symbol->address, STT_FUNC) || is_called(binary, symbol);
}

void entries_keep_functions(struct binary *binary, GArray *functions)
{
    for (guint i = functions->len; i-- > 0;)
        if (!is_function(binary, &g_array_index(functions, struct binary_symbol, i)))
            g_array_remove_index(functions, i);
}

bool entries_place(struct binary *binary, const struct binary_symbol *function,
                   bool reads_arguments, uint64_t *address)
{
    *address = function->address;
    g_autoptr(GArray) steps = instructions_decode(binary, function);
    if (!steps) {
        struct step first;
        return instructions_decode_one(binary, function->address, &first) && !first.unprobeable;
    }
    bool is_placed = false;
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        if (i > 0 && instructions_may_jump_to(steps, step->address))
            break;
        if (!step->unprobeable && (!is_placed || step->is_cheap)) {
            *address = step->address;
            is_placed = true;
        }
        // Only an instruction that must be passed may change a register.
        if (!step->is_inert && (is_placed || reads_arguments || !step->keeps_stack))
            break;
    }
    return is_placed;
}

bool entries_is_usdt_site(struct binary *binary, uint64_t address)
{
    struct step step;
    if (!instructions_decode_one(binary, address, &step) || step.flow != FLOW_NOP ||
        step.unprobeable)
        return false;
    struct binary_symbol function;
    g_autoptr(GArray) steps = binary_function_at(binary, address, &function)
                                  ? instructions_decode(binary, &function)
                                  : NULL;
    return !steps || instructions_at(steps, address);
}
