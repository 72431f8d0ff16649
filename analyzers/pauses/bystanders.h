// Not every thread stops for a pause: one in foreign code, or a compiler's, goes on with what it
// was doing. This tells such work from the pause's own.
#pragma once

#include "analyzers/timeline/timeline.h"

struct bystanders;

struct bystanders *bystanders_new(struct analysis *analysis);
void bystanders_free(struct bystanders *bystanders);
typedef struct bystanders Bystanders;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bystanders, bystanders_free)

// Whether a clock sample that fell in `stop` shows a thread at anything but the pause's work or
// waiting for it. O(1), after a pass over each thread's samples and over its segments in the stop.
bool bystanders_include(struct bystanders *bystanders, const struct stop *stop,
                        const struct sample *sample);
