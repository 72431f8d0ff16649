// What the profiler offers a source that is told of whole waits, and not of each switch.
#pragma once

#include "profiler/session/session.h"

// Each gives the row's id, until the sources are told to forget. `name` may be NULL.
uint32_t session_resource(struct session *session, enum resource_kind kind, const char *name);
uint32_t session_outsider(struct session *session, const struct outsider *row);

// Tells the sources.
void session_hold(struct session *session, struct live_thread *thread,
                  const struct hold_span *hold);
