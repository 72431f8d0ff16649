// The session's listeners: session_listen, and the way from a record to its listener.
#pragma once

#include "profiler/session/listener.h"

struct listeners;

struct listeners *listeners_new(struct session *session);
void listeners_free(struct listeners *listeners);

// Gives a record to the listener whose hook gave it, after the toggles that are due by its time.
void listeners_deliver(struct listeners *listeners, const struct record *record);

// Calls the toggles that are due by `time_ns`, and frees the listeners that were closed.
void listeners_advance(struct listeners *listeners, int64_t time_ns);

// Sets the hooks that are on the threads of the whole target on a further process and its
// descendants too. After a failure some may be set. Releasing the family takes those away.
bool listeners_extend(struct listeners *listeners, pid_t pid, uint32_t family, GError **error);
void listeners_release(struct listeners *listeners, uint32_t family);

// Sets and removes hooks to fit the budget's plan.
void listeners_follow_plan(struct listeners *listeners);

// Has more of each stack copied, once the samples show that to be needed.
void listeners_fit_stacks(struct listeners *listeners);
// How many hooks are set.
int listeners_count_on(const struct listeners *listeners);

// Whether any listener is in `tier`.
bool listeners_have_tier(const struct listeners *listeners, enum tier tier);

// Has every hook stop writing, so that the last records can be drained.
void listeners_quiet(struct listeners *listeners);

// Toggles every listener off.
void listeners_end(struct listeners *listeners, int64_t end_ns);
