// Decides a condition for a service, as --fail-if and --trigger ask it.
#pragma once

#include "analyzers/fact.h"
#include "analyzers/mmu/curves.h"
#include "analyzers/service.h"
#include "analyzers/spikes/spikes.h"

struct condition {
    char *text; // as the user wrote it
    enum { CONDITION_PAUSE, CONDITION_SPIKE, CONDITION_MMU, CONDITION_CONVOY, CONDITION_MEMORY } of;
    bool or_equal;
    int64_t duration_ns; // of a pause, a spike or a window
    double share;
    enum curve_id curve;
};

enum outcome { OUTCOME_UNDECIDED, OUTCOME_CLEAR, OUTCOME_HOLDS };

struct decision {
    enum outcome outcome;
    struct fact *reason; // owned: what was measured, or why nothing could be
    struct span where;   // if it holds, the worst case; else empty
    double excess;       // by how much that passes the limit
    uint32_t process_id; // that the reason is about; 0 if it is about none in particular
};

// It holds if it does for any process, and then tells of the worst. Otherwise it is undecided
// if it is so for one that it applies to and that no other covers: see speakers_cover. Only the
// analyzers that it needs are run.
struct decision decision_for(struct service *service, const struct condition *condition);
// A CONDITION_SPIKE, for one spike that lasted for `span`. `spike` may be NULL.
struct decision decision_for_spike(const struct condition *condition, struct span span,
                                   const struct spike *spike);
// The longest pause or freeze of any whole process, which counts as a spike however short it is.
struct span decision_longest_standstill(struct analysis *subject);
void decision_clear(struct decision *decision);
typedef struct decision Decision;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decision, decision_clear)
