// A client of a runtime's own diagnostics interface, for one process. It notes each kind of request
// that it makes.
#pragma once

#include "profiler/session.h"

#define CLIENT_TICK_NS (10 * NS_PER_MS)

struct client_class {
    const char *without; // a note on what --no-ask costs
    // Files that its requests cause are added to `litter`, which outlives it.
    void *(*open)(struct session *session, struct live_process *process, GPtrArray *litter);
    // Never blocks.
    void (*tick)(void *self, int64_t now_ns);
    // The process has ended, or the recording has and the process `is_alive`. Only then may it
    // wait, until the session's clock reaches `deadline_ns`. Frees the client.
    void (*close)(void *self, int64_t end_ns, bool is_alive, int64_t deadline_ns);
};

extern const struct client_class jvm_attach_client, eventpipe_client;
