#include "analyzers/pauses/charges.h"

const char *charge_name(uint32_t id)
{
    return id == CHARGE_UNATTRIBUTED ? "[unattributed]"
           : id == CHARGE_STARVED    ? "[waiting for a CPU]"
           : id == CHARGE_FROZEN     ? "[frozen]"
                                     : NULL;
}

const char *charge_symbol_name(const struct recording *recording, uint32_t symbol_id)
{
    return charge_name(symbol_id) ? charge_name(symbol_id) : recording->symbols[symbol_id].name;
}

struct tally *charges_stacks(const struct tally *charges)
{
    g_autoptr(GArray) shares = tally_shares(charges);
    struct tally *stacks = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        if (!charge_name(share.id))
            tally_add(stacks, share.id, share.ns);
    }
    return stacks;
}

GArray *charges_symbols(const struct tally *charges, const struct recording *recording)
{
    g_autoptr(Tally) stacks = charges_stacks(charges);
    GArray *symbols = tally_symbols(stacks, recording);
    for (uint32_t id = CHARGE_UNATTRIBUTED; id >= CHARGE_FROZEN; id--) {
        int64_t ns = tally_get(charges, id);
        guint place = 0;
        while (place < symbols->len &&
               g_array_index(symbols, struct symbol_time, place).self_ns >= ns)
            place++;
        if (ns > 0)
            g_array_insert_vals(symbols, place, &((struct symbol_time){id, ns, ns}), 1);
    }
    return symbols;
}
