// The first screen of the text report.
#pragma once

#include "tools/render/text.h"

// The title, the findings, when behaviour changed, and the warnings. `document` has the section
// `recording`, and may have any others.
void verdict_print(struct text *text, const json_t *document);

// Whether one of `recording.notes` tells of an event, such as a trigger's hit, and so is shown
// there.
bool verdict_shows_note(const json_t *note);

// The runtime to name in a title; NULL for a table, which is of no process and is not "native".
const char *verdict_runtime(const json_t *recording);
