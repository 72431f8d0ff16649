// A client of a runtime's own diagnostics interface, or of the tables that it keeps for debuggers,
// for one process. It notes each kind of request that it makes.
#pragma once

#include "profiler/session/session.h"
#include "schema/note.h"

#define CLIENT_TICK_NS (10 * NS_PER_MS)

// What these point to outlives the client.
struct client_target {
    struct session *session;
    struct live_process *process;
    struct binary *binary; // the runtime's
    uint64_t bias;
    GPtrArray *temp_files; // for the files that its requests cause
};

// Where a variable of the runtime's binary lies in the process, or 0.
uint64_t client_find_variable(const struct client_target *target, const char *name);

struct client_class {
    const struct note_type *without; // what --no-ask costs; NULL if it only reads
    void *(*open)(const struct client_target *target);
    // Never blocks.
    void (*tick)(void *self, int64_t now_ns);
    // Before each of its stacks is named. May be NULL.
    void (*review)(void *self, int64_t time_ns);
    // The process has ended, or the recording has and the process `is_alive`. Only then may it
    // wait, until the session's clock reaches `deadline_ns`. Frees the client.
    void (*close)(void *self, int64_t end_ns, bool is_alive, int64_t deadline_ns);
};

extern const struct client_class jvm_attach_client, eventpipe_client, beam_names_client,
    v8_names_client;
