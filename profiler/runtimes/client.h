// What is done for one process of a runtime besides probing it: asking its diagnostics interface,
// or reading the tables that it keeps for itself and for debuggers. It notes each kind of request
// that it makes.
#pragma once

#include "profiler/runtimes/probes/probes.h"
#include "profiler/stacks/reader.h"
#include "schema/note.h"

#define CLIENT_TICK_NS (10 * NS_PER_MS)

// What these point to outlives the client.
struct client_target {
    struct session *session;
    struct live_process *process;
    struct binary *binary; // the runtime's
    uint64_t bias;
    GPtrArray *temp_files; // for the files that its requests cause
    void *reader;          // the process's own of the class's `reader`
};

// All but `open` and `close` may be NULL.
struct client_class {
    const struct note_type *without; // what --no-ask costs; NULL if it only reads
    // A class that has one, and only reads, is opened for forks too.
    const struct frame_reader *reader;
    void *(*open)(const struct client_target *target); // NULL if there is nothing to do
    // Never blocks.
    void (*tick)(void *self, int64_t now_ns);
    // Before each of its stacks is named.
    void (*review)(void *self, int64_t time_ns);
    // As a source's, once the sample has been judged by its machine code.
    void (*inspect)(void *self, const struct capture *capture, struct sample *row);
    // A thread has passed a site of a [release]. The firing has its stack.
    void (*released)(void *self, const struct firing *firing);
    // Some of those are missing, up to `time_ns`.
    void (*lost)(void *self, int64_t time_ns);
    // As a source's.
    void (*forget)(void *self);
    // The process has ended, or the recording has and the process `is_alive`. Only then may it
    // wait, until the session's clock reaches `deadline_ns`. Frees the client.
    void (*close)(void *self, int64_t end_ns, bool is_alive, int64_t deadline_ns);
};

extern const struct client_class hotspot_client, eventpipe_client, beam_names_client, v8_client,
    python_client, go_client;
extern const struct frame_reader hotspot_reader, dotnet_reader, v8_reader, python_reader;
