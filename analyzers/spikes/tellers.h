// Finds the finding that already tells why some work waited, so that no stall has two.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/spikes/blame.h"

// For a delay or a spike over `span`: one of `verdict`, which is borrowed; NULL if none tells.
struct finding *teller_of(struct analysis *analysis, const struct findings *verdict,
                          const struct blame *blame, struct span span);
// The same among the convoys alone, for any sleep. Linear in their waits if its cause is unknown.
struct finding *teller_of_lock(struct analysis *analysis, const struct findings *verdict,
                               const struct hold *hold, struct span span);
