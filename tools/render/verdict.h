// The first screen of the text report.
#pragma once

#include "tools/render/text.h"

// The title, the findings, when behaviour changed, and the warnings. The arguments are the JSON of
// the sections of those names; the last two may be NULL.
void verdict_print(struct text *text, const json_t *recording, const json_t *findings,
                   const json_t *phases);

// Whether one of `recording.notes` tells of an event, such as a trigger's hit, and so is shown
// there.
bool verdict_shows_note(const json_t *note);
