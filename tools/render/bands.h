// The episodes that are drawn above the threads, in the report and in a trace: those of each
// convoy, of slow memory and of CPU steal, and the phases.
#pragma once

#include "analyzers/convoys/convoys.h"
#include "tools/render/values.h"

// [{name, kind, episodes: [{start_ns, end_ns, text}]}], with each band's episodes sorted and
// disjoint. It has at most `most_convoys` convoys. In a band of more than `most_episodes`,
// neighbours are joined.
json_t *bands_json(struct analysis *analysis, size_t most_convoys, size_t most_episodes);

// The lock's symbol, else its address, else the function that waits most. Free it with g_free.
char *bands_lock_name(const struct recording *recording, const struct convoy *convoy);
