// Not every thread stops for a pause: one in foreign code, or a compiler's, goes on with what it
// was doing. This tells such work from the pause's own.
#pragma once

#include "analyzers/timeline/timeline.h"

struct bystanders;

struct bystanders *bystanders_new(struct analysis *analysis);
void bystanders_free(struct bystanders *bystanders);
typedef struct bystanders Bystanders;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bystanders, bystanders_free)

// Whether a clock sample that fell in `stop` shows a thread at something that it does outside
// pauses too. O(1), after a bounded pass over each thread's samples.
bool bystanders_include(struct bystanders *bystanders, const struct stop *stop,
                        const struct sample *sample);
