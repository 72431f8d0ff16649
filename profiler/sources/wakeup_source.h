// What recording wake-ups takes.
#pragma once

#include "profiler/events/tracefs.h"

// Whether our thread ids are the ones that tracepoints give.
bool in_first_pid_namespace(void);

// Finds the tracepoint, and its field for the woken thread. Fails with STALL_ERROR_PERMISSION or
// STALL_ERROR_UNSUPPORTED.
bool wakeup_tracepoint(uint64_t *id, struct tracefs_field *pid, GError **error);
