// Holds a session to its budget: books its costs, sheds and restores listeners, and says so.
#pragma once

#include <stdint.h>

struct session;

// Starts the accounts afresh, for a recording that begins at `start_ns`.
void overhead_begin(struct session *session, int64_t start_ns);

// Books the cost of the records delivered since the last call, and follows the budget's plan.
void overhead_update(struct session *session);

// Books the rest, at the end of the recording.
void overhead_close(struct session *session);
