// The first screen of the text report.
#pragma once

#include "tools/render/text.h"

// The title, the findings unless `findings` is NULL, and the warnings. The arguments are the JSON
// of the sections of those names.
void verdict_print(struct text *text, const json_t *recording, const json_t *findings);

// Whether one of `recording.notes` tells of an event, such as a trigger's hit, and so is shown
// there.
bool verdict_shows_note(const json_t *note);
