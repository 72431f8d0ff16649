// The binaries that the target maps: which runtime each belongs to, and its probes. A uprobe
// belongs to a file, so each file is armed once, for every process.
#pragma once

#include "profiler/runtimes/fallback.h"
#include "profiler/runtimes/probes/arming.h"
#include "profiler/runtimes/user_pause.h"

struct watch;

// A binary that has a runtime, or a function that the user named.
struct watched {
    struct probe_plan *plan;
    const struct runtime *runtime; // may be NULL
    uint32_t sampled;              // once armed, a bit for each source that samples stand for
    struct pause_limit limit;      // and what is unknown of its pauses
    int users;                     // processes that map it: the caller keeps count

    // The rest is the watch's own.
    struct watch *watch;
    struct arming *arming;
    GPtrArray *plugins; // the libraries that it names (char *); NULL for a runtime's file
    bool is_armed;
};

struct watch_options {
    struct session *session;
    struct anchorage *anchorage; // as in struct uprobe_means
    const GPtrArray *runtimes;   // to look for
    bool is_forced;          // the user named the only one, so any binary with its probes is its
    struct user_pause *user; // may be NULL
    void (*fired)(void *data, struct watched *watched, const struct firing *firing);
    void (*toggled)(void *data, struct watched *watched, struct live_process *process,
                    enum tier tier, bool on, int64_t time_ns);
    void *data;
};

struct watch *watch_new(const struct watch_options *options);
// The session must have closed its listeners.
void watch_free(struct watch *watch);

// What there is to watch in `binary`, or NULL. Each file is examined once. For files that are
// expected, before the start.
struct watched *watch_examine(struct watch *watch, struct binary *binary);
// The same for any code that a process has mapped.
struct watched *watch_map(struct watch *watch, struct live_process *process,
                          const struct mapping *mapping);
// For the session's process_began and process_ended.
void watch_begin_process(struct watch *watch, struct live_process *process);
void watch_end_process(struct watch *watch, const struct live_process *process);

// Arms all that has been examined, and from now on each binary as it is mapped. Where probes
// cannot be had, it says so in a note and falls back on samples. `binaries` are those that
// the target has or is expected to have, and may call what is probed.
void watch_start(struct watch *watch, const GPtrArray *binaries);

// When the probes of that tier came on in the process, or NONE if they are off. Those that are set
// for it alone are told of only by `toggled`.
int64_t watched_since_ns(const struct watched *watched, const struct live_process *process,
                         enum tier tier);

// Checks that probes can still fire. Drops binaries with no users that have been overwritten, or
// that are too many to keep.
void watch_tidy(struct watch *watch);
