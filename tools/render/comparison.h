// A comparison's JSON.
#pragma once

#include "analyzers/compare/comparison.h"
#include "analyzers/service.h"
#include "tools/render/values.h"

// By group: the key of its list, and that of the name in each of its rows.
extern const struct comparison_keys {
    const char *list, *name;
} comparison_keys[GROUP_COUNT];

struct compared_run {
    const char *file; // what to call it
    struct service *service;
};

// Compares counts[SIDE_BEFORE] runs with the counts[SIDE_AFTER] that follow them. All have times.
json_t *comparison_json(const struct compared_run *runs, const size_t counts[SIDE_COUNT]);
