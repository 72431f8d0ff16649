// What the profiler offers its sources. A source is one way of learning about the target: it opens
// events or polls files, and writes rows. Everything here runs on one thread, and the kernel's
// records arrive in time order, some milliseconds late.
#pragma once

#include "profiler/events/stream.h"
#include "profiler/options.h"
#include "profiler/session/budget.h"

struct session;
struct listener;

// Valid until process_ended returns.
struct live_process {
    struct process row; // after a change, writer_put it again
    struct space *space;
    const struct live_process *origin; // during process_began: what it was forked from, or NULL
    GPtrArray *threads;                // struct live_thread
    int cpus;                          // in its affinity mask
    int64_t cpu_before_ns;             // its CPU time when it was first seen
    int64_t switched_cpu_ns;           // time on a CPU since then, by switch records
    int runtime_processors;            // 0 if its runtime has not said
};

// Valid until thread_ended returns.
struct live_thread {
    struct thread row;
    struct live_process *process;
    enum thread_state state;       // STATE_UNKNOWN while switch records are off, and after a loss
    int64_t state_ns;              // since when
    enum thread_state first_state; // when it began: woken by a fork, running an exec, else unknown
};

struct listener_options {
    const char *name; // for messages: "context-switch stacks"
    // Fill in what makes the event: type, config, a fixed sample_period (not a frequency) and
    // exclude_kernel. The session adds the rest: hits have registers, except on STREAM_SWITCHES.
    struct perf_event_attr attr;
    const char *filter; // a tracepoint filter, or NULL
    enum stream stream;
    enum tier tier;
    int64_t cost_ns; // to the target, for each hit

    bool stacks;          // add what stacks_trace needs under the user's --call-graph
    uint32_t stack_bytes; // a smaller copy than the user's --stack-bytes; 0 for theirs

    // By default it is opened on every thread of every target process, and inherited by all that
    // they start, through exec too. Before a launch it is enabled at the command's exec.
    const struct live_process *only; // this process and what it starts, if not NULL
    bool every_cpu; // the whole machine instead; `thread` is NULL outside the target

    void (*hit)(void *data, struct live_thread *thread, const struct hit *hit);
    // Instead of `hit`, for an event that writes records other than samples.
    void (*record)(void *data, struct live_thread *thread, const struct record *record);
    // Hits begin or end at `time_ns`: at first, as the budget sheds and restores, and at the end of
    // the recording, but not at listener_close. It is called in time order with the hits, and
    // never from session_listen itself. May be NULL.
    void (*toggled)(void *data, bool on, int64_t time_ns);
    void *data;
};

// Every callback but `open` may be NULL. `self` is what `open` returned.
struct source_class {
    const char *name;
    // Called before there is a target. Fail only for what the user asked for and cannot have;
    // otherwise carry on with a note.
    void *(*open)(struct session *session, GError **error);
    // Only for a launch, before the fork. `path` is the file that will run. `environment` may be
    // changed with g_environ_setenv.
    bool (*prepare)(void *self, const char *path, char ***environment, GError **error);
    // The target exists, so events can be opened. A launched command has not yet exec'd and has no
    // live_process. For an attach, process_began and mapped have been called for all that is there.
    bool (*start)(void *self, GError **error);

    void (*process_began)(void *self, struct live_process *process); // by attach, fork or exec
    void (*process_ended)(void *self, struct live_process *process); // by exit or exec
    void (*thread_began)(void *self, struct live_thread *thread);
    void (*thread_ended)(void *self, struct live_thread *thread);
    // Not called for what a fork inherits.
    void (*mapped)(void *self, struct live_process *process, const struct mapping *mapping);
    // `thread->state` has just changed.
    void (*switched)(void *self, struct live_thread *thread);
    // Sees each sample of session_sample before it is written, and may set `wait` and `address`.
    void (*inspect)(void *self, struct live_thread *thread, enum event_kind kind,
                    const struct capture *capture, const struct trace *trace, struct sample *row);
    // Records of `stream` are missing from `gap`, which ends now.
    void (*lost)(void *self, enum stream stream, struct span gap);

    // Called every `tick_ns`, 10 ms at the least. It must not block.
    void (*tick)(void *self, int64_t now_ns);
    int64_t tick_ns;
    // Drop every id that came from the dictionary.
    void (*forget)(void *self);
    // The recording ends: every record has been delivered, and surviving processes are still
    // there. Write what is left.
    void (*stop)(void *self, int64_t end_ns);
    // Listeners have been closed by now. Called also if `start` never was.
    void (*free)(void *self);
};

// Every record from before this time has been delivered.
int64_t session_horizon_ns(const struct session *session);

const struct profiler_options *session_options(const struct session *session);
struct writer *session_writer(struct session *session);
struct stacks *session_stacks(struct session *session);
// The pid that was attached to or launched; 0 before `start`.
pid_t session_pid(const struct session *session);
// The living processes (struct live_process).
const GPtrArray *session_processes(const struct session *session);
// NULL if `tid` is not a living thread of the target.
struct live_thread *session_thread(struct session *session, pid_t tid);

// Opens an event and has its hits delivered. Fails with STALL_ERROR_PERMISSION or
// STALL_ERROR_UNSUPPORTED where that is the cause. If its tier is shed, it stays off until
// restored.
struct listener *session_listen(struct session *session, const struct listener_options *options,
                                GError **error);
// No callback follows. It may be called from the listener's own; the session closes the rest.
void listener_close(struct listener *listener);

// Opens a counting event (no samples) on every target thread, inherited. Returns the descriptors
// (int); the array closes them.
GArray *session_count(struct session *session, const struct perf_event_attr *attr, GError **error);

// Unwinds `capture`, lets the sources inspect it, and writes a sample of `event`, whose id and kind
// are filled in. Returns the stack's id.
uint32_t session_sample(struct session *session, struct live_thread *thread,
                        const struct event *event, int64_t weight, const struct capture *capture);

// Writes a switch row and tells the sources.
void session_switch(struct session *session, struct live_thread *thread, enum thread_state state,
                    int64_t time_ns);

// Records how many processors the process's runtime uses, if that has changed.
void session_set_processors(struct session *session, struct live_process *process, int count,
                            int64_t time_ns);

// How many times longer than usual the budget has made the sample period.
int session_slowdown(const struct session *session);

// Counts what a source has cost the target other than by its listeners' hits.
void session_charge(struct session *session, int64_t cost_ns);
// Counts what our events added to `count` more occasions on which the thread was given a CPU.
void session_charge_slices(struct session *session, const struct live_thread *thread,
                           int64_t count);
