// A question about a recording, as --fail-if and --trigger ask it: spike>50ms, pause>50ms,
// mmu(100ms)<0.5, mmu(10ms,stw)<50%, convoy>20% or memory.
#pragma once

#include "schema/error.h"
#include "schema/recording.h"

// analyzers/decision.h has these.
struct condition;
struct decision;

// `what` names the option in the message. Errors are STALL_ERROR_USAGE.
struct condition *condition_parse(const char *what, const char *text, GError **error);
void condition_free(struct condition *condition);
typedef struct condition Condition;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

// As the user wrote it.
const char *condition_text(const struct condition *condition);

// The window that it asks about; 0 if it has none.
int64_t condition_window_ns(const struct condition *condition);

// The reason for a decision, as a clause. Free it with g_free.
char *condition_reason(const struct recording *recording, const struct decision *decision);
