// A question about a recording, as --fail-if and --trigger ask it: pause>50ms, mmu(100ms)<0.5,
// mmu(10ms,stw)<50%, convoy>20% or memory.
#pragma once

#include "analyzers/analysis.h"
#include "schema/error.h"

struct condition;

// `what` names the option in the message. Errors are STALL_ERROR_USAGE.
struct condition *condition_parse(const char *what, const char *text, GError **error);
void condition_free(struct condition *condition);
typedef struct condition Condition;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

// As the user wrote it.
const char *condition_text(const struct condition *condition);

// The window that it asks about; 0 if it has none.
int64_t condition_window_ns(const struct condition *condition);

enum outcome { OUTCOME_UNDECIDED, OUTCOME_CLEAR, OUTCOME_HOLDS };

struct decision {
    enum outcome outcome;
    struct span where; // if it holds, the worst case; else empty
    char reason[256];  // what was measured, or why nothing could be
    bool lacks_source; // private
};

// It holds if it does for any process that options.pid admits. Otherwise the answer is that of
// the one with most CPU time, passing over those that it cannot apply to, such as native programs
// with no source of pauses. But it is undecided if another busy one lacks a source that it should
// have. Only the analyzers that it needs are run.
struct decision condition_decide(const struct condition *condition,
                                 const struct recording *recording,
                                 const struct analysis_options *options);
