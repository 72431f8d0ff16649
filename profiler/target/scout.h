// Looks out for processes that may have come to match a name, a cgroup or a unit.
//
// Names are heard from the feed where it may watch the whole machine. Otherwise new pids are tried
// as they are given out, and /proc is swept now and then. The kernel has no record of a move into a
// cgroup, so cgroups are polled. Each kind of poll keeps to 0.5% of a core.
#pragma once

#include "profiler/session/session.h"
#include "profiler/target/search.h"

struct scout;

// Borrows all three.
struct scout *scout_new(struct session *session, const struct selector *selector,
                        struct search *search);
// The session must have closed its listeners.
void scout_free(struct scout *scout);

// As search_list, for the start.
GArray *scout_list(struct scout *scout);

// Polls what is due, and returns the pids (pid_t) that may match and are not the session's. Each
// was seen before the session's horizon, so a child that the target has just made is not among
// them.
GArray *scout_take(struct scout *scout);

// Has it leave out that pid for a while, and then look for it again.
void scout_retry(struct scout *scout, pid_t pid);

// Records of `stream` were lost.
void scout_lost(struct scout *scout, enum stream stream);
