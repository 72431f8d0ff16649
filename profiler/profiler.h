// Makes a recording of a live process. The caller owns the loop: it waits on profiler_fd, calls
// profiler_tick, and commits the writer after profiler_flush.
#pragma once

#include "profiler/host/launch.h"
#include "profiler/options.h"

struct feed;
struct host;
struct profiler;

struct profiler_status {
    int64_t clock_samples, lost;
    unsigned threads;
    size_t dictionary_size;
    bool has_ended; // all the pids that were given have exited, or a launched command is not among
                    // the living
};

// Where a profiler learns what it records. Zeroed, it is this machine.
struct profiler_inputs {
    struct host *host; // borrowed. If it stands in and there is no `feed`, it gives the events too.
    struct feed *feed; // taken over, even on failure
    const struct inheritance *inheritance; // for a command that is launched
};

// What a host that observes is told as each of the functions below begins.
#define STEP_START "start"
#define STEP_TICK "tick"
#define STEP_FLUSH "flush"
#define STEP_FORGET "forget"
#define STEP_STOP "stop"
#define STEP_FREE "free"

// Attaches, or launches the command. On failure the command has not run.
struct profiler *profiler_start(const struct profiler_options *options, struct writer *writer,
                                const struct profiler_inputs *inputs, GError **error);

// The pid of a launched command, or 0. Waiting for it is the caller's job.
pid_t profiler_command_pid(const struct profiler *profiler);

// Fails if no process has matched the name, the cgroup or the unit so far.
bool profiler_check_found(const struct profiler *profiler, GError **error);

// Polls readable when there is work for profiler_tick: at least every few tens of milliseconds.
int profiler_fd(const struct profiler *profiler);

// Turns the records that have arrived into rows, polls what is due, and keeps to the budget.
void profiler_tick(struct profiler *profiler);

// Puts every row that is ready, and moves the header's end up to them.
void profiler_flush(struct profiler *profiler);

// Empties the caches of ids: see dictionary_forget.
void profiler_forget(struct profiler *profiler);

struct profiler_status profiler_status(const struct profiler *profiler);

// Ends the recording now, and puts the last rows. The target is not touched.
void profiler_stop(struct profiler *profiler);

// Closes every event and removes every probe.
void profiler_free(struct profiler *profiler);
typedef struct profiler Profiler;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profiler, profiler_free)
