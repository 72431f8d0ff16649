#include "profiler/runtimes/probes/exits.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/operand.h"
#include "profiler/stacks/elf/cfi.h"

#include <inttypes.h>

#define FOLLOWED_LIMIT 16 // functions reached by tail calls, or that reach ours by them
#define PART_LIMIT 64     // beside the functions themselves, before no more cold parts are taken

// A function, or its cold part.
struct part {
    struct binary_symbol symbol;
    bool is_shared;
};

struct walk {
    struct binary *binary;
    const GArray *functions;
    bool follows_tails, escapes;
    GArray *parts, *exits;
    unsigned followed;
    uint64_t undecoded; // some of the functions' own code that cannot be decoded, or 0
    bool misses_exit;   // one that cannot be probed
};

// Whether the function is known to have more than its return address on the stack at `address`, so
// that a jump there is no tail call.
static bool has_frame(struct binary *binary, uint64_t address)
{
    struct rule rule;
    return cfi_rule(binary_cfi(binary), address, &rule) &&
           (rule.kind == RULE_FP ||
            (rule.kind == RULE_SP && rule.cfa_offset > call_fetches.return_pops));
}

static bool is_walked(const struct walk *walk, uint64_t address)
{
    for (guint i = 0; i < walk->parts->len; i++)
        if (function_contains(&g_array_index(walk->parts, struct part, i).symbol, address))
            return true;
    return false;
}

static void add_exit(struct walk *walk, const struct step *step, enum exit_kind kind)
{
    struct exit exit = {step->address, kind, step->condition};
    if (step->unprobeable || (step->condition && !instructions_condition_fetch(step->condition)))
        walk->escapes = walk->misses_exit = true;
    else
        g_array_append_val(walk->exits, exit);
}

static void walk_jump(struct walk *walk, const struct part *from, const struct step *jump)
{
    if (walk->follows_tails && functions_have_entry(walk->functions, jump->target)) {
        add_exit(walk, jump, EXIT_AGAIN);
        return;
    }
    if (is_walked(walk, jump->target))
        return;
    struct part to = {.is_shared = from->is_shared};
    bool is_known = binary_function_at(walk->binary, jump->target, &to.symbol);
    bool is_cold = is_known && (has_frame(walk->binary, jump->address) ||
                                (to.symbol.name && lookup_is_cold(to.symbol.name)));
    if (is_cold && walk->parts->len < walk->functions->len + PART_LIMIT) {
        g_array_append_val(walk->parts, to);
    } else if (!walk->follows_tails) {
        add_exit(walk, jump, EXIT_OWN);
    } else if (is_known && walk->followed++ < FOLLOWED_LIMIT) {
        to.is_shared = true;
        g_array_append_val(walk->parts, to);
    } else {
        walk->escapes = true;
    }
}

static void walk_part(struct walk *walk, struct part part)
{
    g_autoptr(GArray) steps = instructions_decode(walk->binary, &part.symbol);
    if (!steps && !part.is_shared)
        walk->undecoded = part.symbol.address;
    walk->escapes |= !steps;
    for (guint i = 0; steps && i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        if (step->flow == FLOW_RETURN) {
            add_exit(walk, step, part.is_shared ? EXIT_SHARED : EXIT_OWN);
        } else if (step->flow == FLOW_JUMP) {
            walk_jump(walk, &part, step);
        } else if (step->flow == FLOW_INDIRECT && !has_frame(walk->binary, step->address)) {
            walk->escapes = true;
            // With no call frame information it may be a switch, as in Go.
            if (!walk->follows_tails && cfi_entry_at(binary_cfi(walk->binary), step->address))
                add_exit(walk, step, EXIT_OWN);
        }
    }
}

// A cold part that only a jump table leads to is found by its name.
static void add_cold_parts(struct walk *walk, const struct binary_symbol *function)
{
    g_autofree char *pattern = g_strconcat(function->name, ".cold*", NULL);
    g_autoptr(GArray) symbols = binary_find_symbols(walk->binary, pattern);
    for (guint i = 0; i < symbols->len; i++) {
        struct part cold = {g_array_index(symbols, struct binary_symbol, i)};
        if (cold.symbol.size && lookup_is_cold(cold.symbol.name) &&
            !is_walked(walk, cold.symbol.address))
            g_array_append_val(walk->parts, cold);
    }
}

static bool walk_functions(struct walk *walk, GError **error)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct part));
    walk->parts = parts;
    for (guint i = 0; i < walk->functions->len; i++) {
        const struct binary_symbol *function =
            &g_array_index(walk->functions, struct binary_symbol, i);
        struct part part = {*function};
        if (function->size == 0)
            binary_function_at(walk->binary, function->address, &part.symbol);
        g_array_append_val(parts, part);
        add_cold_parts(walk, function);
    }
    guint first = walk->exits->len;
    for (guint i = 0; i < parts->len; i++)
        walk_part(walk, g_array_index(parts, struct part, i));
    for (guint i = first; i < walk->exits->len; i++)
        if (g_array_index(walk->exits, struct exit, i).kind != EXIT_AGAIN)
            return true;
    return walk->escapes || stall_fail(error, STALL_ERROR_UNSUPPORTED, "it never returns");
}

bool exits_landing(struct binary *binary, uint64_t return_address, struct exit *landing)
{
    struct binary_symbol caller;
    g_autoptr(GArray) steps = binary_function_at(binary, return_address - 1, &caller)
                                  ? instructions_decode(binary, &caller)
                                  : NULL;
    const struct step *step = steps ? instructions_at(steps, return_address) : NULL;
    if (!step || step == (const struct step *)steps->data || step[-1].flow != FLOW_CALL)
        return false;
    // What cannot be probed is passed, such as the padding before a loop.
    const struct step *last = &g_array_index(steps, struct step, steps->len - 1);
    while (step->unprobeable && step->keeps_stack && step < last)
        step++;
    *landing = (struct exit){step->address, EXIT_LANDING, 0, step->address - return_address};
    return !step->unprobeable;
}

// A function that jumps to one of `functions` returns when that does, so it is added to them.
static void add_jumpers(struct binary *binary, GArray *functions)
{
    guint limit = functions->len + FOLLOWED_LIMIT;
    for (guint known = 0; known < functions->len;) {
        known = functions->len;
        g_autoptr(GArray) ends = instructions_find_branches(binary, functions, FLOW_JUMP);
        for (guint i = 0; i < ends->len && functions->len < limit; i++) {
            struct binary_symbol jumper;
            if (binary_function_at(binary, g_array_index(ends, uint64_t, i) - 1, &jumper) &&
                !functions_have_entry(functions, jumper.address))
                g_array_append_val(functions, jumper);
        }
    }
}

bool exits_of_callers(struct binary *binary, const GArray *functions, GArray *exits)
{
    g_autoptr(GArray) callees = g_array_copy((GArray *)functions);
    add_jumpers(binary, callees);
    g_autoptr(GArray) returns = instructions_find_branches(binary, callees, FLOW_CALL);
    guint before = exits->len;
    struct exit landing;
    for (guint i = 0; i < returns->len; i++)
        if (exits_landing(binary, g_array_index(returns, uint64_t, i), &landing))
            g_array_append_val(exits, landing);
    return exits->len > before;
}

bool exits_of_calls(struct binary *binary, const GArray *functions, GArray *exits, bool *escapes,
                    GError **error)
{
    struct walk walk = {binary, functions, .follows_tails = true, .exits = exits};
    if (!walk_functions(&walk, error))
        return false;
    *escapes = walk.escapes;
    bool has_callers = walk.escapes && exits_of_callers(binary, functions, exits);
    if (walk.undecoded && !has_callers)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "its code at 0x%" PRIx64 " cannot be decoded, so its end cannot be found",
                          walk.undecoded);
    return true;
}

bool exits_of_code(struct binary *binary, const GArray *functions, GArray *exits)
{
    struct walk walk = {binary, functions, .exits = exits};
    return walk_functions(&walk, NULL) && !walk.undecoded && !walk.misses_exit;
}

void exits_at_calls(struct binary *binary, const GArray *functions, const GArray *callees,
                    GArray *exits)
{
    for (guint i = 0; i < functions->len; i++) {
        g_autoptr(GArray) steps =
            instructions_decode(binary, &g_array_index(functions, struct binary_symbol, i));
        for (guint j = 0; steps && j < steps->len; j++) {
            const struct step *step = &g_array_index(steps, struct step, j);
            if (step->flow == FLOW_CALL && !step->unprobeable &&
                functions_have_entry(callees, step->target))
                g_array_append_vals(exits, &(struct exit){step->address}, 1);
        }
    }
}
