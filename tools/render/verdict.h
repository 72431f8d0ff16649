// The first screen of the text report.
#pragma once

#include "tools/render/text.h"

// Lays out the title and the blocks of view.h. `document` has the section `recording`, and may have
// any others.
void verdict_print(struct text *text, const json_t *document);
