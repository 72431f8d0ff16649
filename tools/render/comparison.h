// A comparison's JSON, and the text for that JSON.
#pragma once

#include "analyzers/compare/comparison.h"
#include "tools/render/text.h"
#include "tools/render/values.h"

// Takes `before` and `after`, which each list a side's runs as {file, recording, findings}.
json_t *comparison_json(const struct comparison *comparison, json_t *before, json_t *after);

void comparison_print(struct text *text, const json_t *document);
