// What is said of a comparison, made once from its JSON. The text and the page only lay it out.
#pragma once

#include "tools/render/text.h"

// {change, verdict, advice, warnings, before, after, tables, method}. `before` and `after` have a
// line for each run. A table is {heading, first_column, has_blocks, rows, more}, and a row {title,
// before, after, block_before, block_after, change, words, symbol}, all as text.
json_t *comparison_view(const json_t *document);

void comparison_print(struct text *text, const json_t *view);
