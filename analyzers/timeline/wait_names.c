#include "analyzers/timeline/wait_names.h"

#include "analyzers/tally.h"

#define WAIT_ROLES                                                                                 \
    (ROLE_BIT(ROLE_LOCK) | ROLE_BIT(ROLE_SPIN) | ROLE_BIT(ROLE_IDLE) | ROLE_BIT(ROLE_UNEXAMINED))

static void read_roles(const struct symbol *symbol, struct wait_names *names)
{
    bool is_lock = symbol->roles & ROLE_BIT(ROLE_LOCK);
    if (symbol->roles & ROLE_BIT(ROLE_SPIN))
        *(is_lock ? &names->may_spin : &names->spins) = true;
    if (!(symbol->roles & WAIT_ROLES & ~ROLE_BIT(ROLE_SPIN)))
        return;
    names->is_nested |= names->role != NAMED_NOTHING && symbol->module_id != names->module_id;
    names->module_id = symbol->module_id;
    names->site = symbol->canonical;
    names->role = is_lock                               ? NAMED_LOCK
                  : symbol->roles & ROLE_BIT(ROLE_IDLE) ? NAMED_IDLE
                                                        : NAMED_UNEXAMINED;
}

// A runtime's precompiled code has no names, and lies between its lock and the program.
static bool is_caller(const struct recording *recording, const struct symbol *symbol)
{
    return !(symbol->roles & WAIT_ROLES) && symbol_is_own(recording, symbol->id) &&
           !symbol_is_unnamed_jit(recording, symbol->id);
}

struct wait_names wait_names_of(const struct recording *recording, uint32_t stack_id)
{
    stack_id = stack_in_user_space(recording, stack_id);
    const struct frame *leaf = &recording->frames[recording->stacks[stack_id].frame_id];
    struct wait_names names = {.frame_id = leaf->id, .site = stack_leaf(recording, stack_id)};
    for (uint32_t id = stack_id; id; id = recording->stacks[id].parent_id) {
        const struct frame *frame = &recording->frames[recording->stacks[id].frame_id];
        for (uint32_t i = 0; i < frame->name_count; i++) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            const struct symbol *symbol = &recording->symbols[symbol_id];
            read_roles(symbol, &names);
            names.is_primitive = names.module_id == leaf->module_id;
            if (is_caller(recording, symbol)) {
                names.frame_id = frame->id;
                names.site = symbol->canonical;
                return names;
            }
        }
    }
    return names;
}
