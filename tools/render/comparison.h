// A comparison's JSON.
#pragma once

#include "analyzers/compare/comparison.h"
#include "tools/render/values.h"

// By group: the key of its list, and that of the name in each of its rows.
extern const struct comparison_keys {
    const char *list, *name;
} comparison_keys[GROUP_COUNT];

// Takes `before` and `after`, which each list a side's runs as {file, recording, findings}.
json_t *comparison_json(const struct comparison *comparison, json_t *before, json_t *after);
