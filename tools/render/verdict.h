// The first screen of the text report.
#pragma once

#include "tools/render/text.h"

// The title, the findings unless `findings` is NULL, and the warnings. The arguments are the JSON
// of the sections of those names.
void verdict_print(struct text *text, const json_t *recording, const json_t *findings);
