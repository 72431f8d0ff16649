#include "tools/render/series_values.h"

json_t *value_moves(const GArray *moves)
{
    json_t *list = json_array();
    for (guint i = 0; i < moves->len; i++) {
        const struct move *move = &g_array_index(moves, struct move, i);
        json_array_append_new(list,
                              json_pack("{so ss so so}", "name", value_text(move->measure->name),
                                        "unit", measure_unit_names[move->measure->unit], "from",
                                        value_real(move->from), "to", value_real(move->to)));
    }
    return list;
}

json_t *value_growth(const struct analysis *analysis, const struct growth *growth)
{
    if (!growth)
        return json_null();
    json_t *stacks = json_array();
    for (size_t i = 0; i < analysis_top(analysis, growth->calls->len); i++) {
        const struct grown_call *call = &g_array_index(growth->calls, struct grown_call, i);
        json_array_append_new(stacks, json_pack("{so so so}", "stack",
                                                value_stack(analysis->recording, call->stack_id),
                                                "ns", value_integer(call->ns), "kernel_ns",
                                                value_integer(call->kernel_ns)));
    }
    return json_pack("{so so}", "symbols", value_symbol_shares(analysis, growth->sites), "stacks",
                     stacks);
}
