// The JSON that the sections on memory, phases and the knee share. Each returns a new reference.
#pragma once

#include "analyzers/series/growth.h"
#include "analyzers/series/measures.h"
#include "tools/render/values.h"

// [{name, unit, from, to}] from struct move.
json_t *value_moves(const GArray *moves);

// {symbols: [{symbol, ns}], stacks: [{stack, ns, kernel_ns}]}, cut at --top; null for NULL.
json_t *value_growth(const struct analysis *analysis, const struct growth *growth);
