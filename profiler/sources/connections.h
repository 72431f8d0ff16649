// Counts the established TCP connections that some processes hold.
//
// Their TCP sockets are listed at each count. The kernel's table of states takes milliseconds to
// walk even when it is empty, so it is read only as often as 0.5% of a core allows; until then a
// new socket is taken to be established.
#pragma once

#include "schema/rows.h"

struct connections;

struct connections *connections_new(void);
void connections_free(struct connections *connections);

struct connection_count {
    int64_t count;  // NONE if we may not see any descriptors, or the states of some sockets
    int64_t due_ns; // when it would be cheap enough to count again
};

// `pids` is of pid_t. A connection counts once, however many descriptors lead to it. With many
// sockets this can take seconds, so call it on a thread of its own.
struct connection_count connections_count(struct connections *connections, const GArray *pids);
