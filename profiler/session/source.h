// A source is one way of learning about the target: it listens to the feed or polls the host, and
// writes rows. All sources run on one thread, and records arrive in time order, some milliseconds
// late.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/session/live.h"

struct session;

enum held_by { HELD_BY_NOTHING, HELD_BY_SIGNAL, HELD_BY_TRACER, HELD_BY_FREEZER };

// A time for which a thread was held still from outside. With HELD_BY_NOTHING it only ends any that
// was going on.
struct hold_span {
    struct span span;
    enum held_by by;
    bool goes_on; // so it will be told of again
};

// Every callback but `open` may be NULL. `self` is what `open` returned.
struct source_class {
    struct hook needs;  // it is left out, without a word, where the feed does not offer this
    struct hook unless; // or where it offers this program, if one is named
    // Called before there is a target. Fail only for what the user asked for and cannot have;
    // otherwise carry on with a note.
    void *(*open)(struct session *session, GError **error);
    // Only for a launch, before the fork. `path` is the file that will run. `environment` may be
    // changed with g_environ_setenv.
    bool (*prepare)(void *self, const char *path, char ***environment, GError **error);
    // Events can be opened. A launched command has not yet exec'd and has no live_process. For an
    // attach, process_began and mapped have been called for all that is there, which may be
    // nothing.
    bool (*start)(void *self, GError **error);

    // For a source that opens events of its own on threads: see adoption.h. Before `start` too.
    void (*family_began)(void *self, uint32_t family, pid_t root);
    void (*family_ended)(void *self, uint32_t family);

    void (*process_began)(void *self, struct live_process *process); // by attach, fork or exec
    void (*process_ended)(void *self, struct live_process *process); // by exit or exec
    void (*thread_began)(void *self, struct live_thread *thread);
    void (*thread_ended)(void *self, struct live_thread *thread);
    // Not called for what a fork inherits.
    void (*mapped)(void *self, struct live_process *process, const struct mapping *mapping);
    // `thread->state` has just changed.
    void (*switched)(void *self, struct live_thread *thread);
    void (*held)(void *self, struct live_thread *thread, const struct hold_span *hold);
    // Sees each sample of session_sample before it is written, and may set `wait` and `address`.
    // The source that asked for the sample may also set its time.
    void (*inspect)(void *self, struct live_thread *thread, enum event_kind kind,
                    const struct capture *capture, const struct trace *trace, struct sample *row);
    // Records of `stream` are missing from `gap`, which ends now.
    void (*lost)(void *self, enum stream stream, struct span gap);

    // Called every `tick_ns`, 10 ms at the least (see session_hurry). It must not block.
    void (*tick)(void *self, int64_t now_ns);
    int64_t tick_ns;
    // Drop every id that came from the dictionary.
    void (*forget)(void *self);
    // The recording is about to end. What is read now falls within it.
    void (*stopping)(void *self);
    // The recording ends: every record has been delivered, and surviving processes are still
    // there. Write what is left.
    void (*stop)(void *self, int64_t end_ns);
    // Listeners have been closed by now. Called also if `start` never was.
    void (*free)(void *self);
};

struct open_source {
    const struct source_class *class;
    void *self;
    int64_t next_tick_ns;
};

// Calls one callback of every source in `sources` (struct open_source) that has it.
#define SOURCES_NOTIFY(sources, callback, ...)                                                     \
    for (guint each_ = 0; each_ < (sources)->len; each_++) {                                       \
        struct open_source *source_ = &g_array_index(sources, struct open_source, each_);          \
        if (source_->class->callback)                                                              \
            source_->class->callback(source_->self, ##__VA_ARGS__);                                \
    }
