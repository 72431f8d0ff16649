#include "analyzers/wait_names.h"

#include "analyzers/tally.h"

static void read_roles(const struct symbol *symbol, struct wait_names *names)
{
    bool is_lock = symbol->roles & ROLE_BIT(ROLE_LOCK);
    if (symbol->roles & ROLE_BIT(ROLE_SPIN))
        *(is_lock ? &names->may_spin : &names->spins) = true;
    if (is_lock) {
        names->role = NAMED_LOCK;
        names->site = symbol->canonical;
    } else if (symbol->roles & ROLE_BIT(ROLE_IDLE)) {
        names->role = NAMED_IDLE;
    } else if (symbol->roles & ROLE_BIT(ROLE_UNEXAMINED)) {
        names->role = NAMED_UNEXAMINED;
    }
}

struct wait_names wait_names_of(const struct recording *recording, uint32_t stack_id)
{
    const uint32_t roles =
        ROLE_BIT(ROLE_LOCK) | ROLE_BIT(ROLE_SPIN) | ROLE_BIT(ROLE_IDLE) | ROLE_BIT(ROLE_UNEXAMINED);
    struct wait_names names = {0};
    for (uint32_t id = stack_id; id && recording->stacks[stack_id].roles & roles;
         id = recording->stacks[id].parent_id) {
        const struct frame *frame = &recording->frames[recording->stacks[id].frame_id];
        for (uint32_t i = 0; i < frame->name_count; i++) {
            uint32_t symbol_id = recording->frame_names[frame->first_name + i].symbol_id;
            const struct symbol *symbol = &recording->symbols[symbol_id];
            read_roles(symbol, &names);
            if (!(symbol->roles & roles) && symbol_is_own(recording, symbol_id)) {
                names.site = symbol->canonical;
                return names;
            }
        }
    }
    return names;
}
