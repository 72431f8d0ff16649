// A spike as JSON.
#pragma once

#include "analyzers/spikes/spikes.h"
#include "tools/render/values.h"

// An entry of the section `spikes`; a new reference.
json_t *value_spike(struct analysis *analysis, const struct spike *spike);
