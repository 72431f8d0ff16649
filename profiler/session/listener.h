// A source's ear on the feed: a hook, what it costs, and whom to call.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/session/budget.h"
#include "profiler/session/live.h"

struct session;
struct listener;

struct listener_options {
    const char *name; // for messages: "context-switch stacks"
    struct hook hook;
    enum stream stream; // hits have registers, except on STREAM_SWITCHES
    enum tier tier;
    int64_t cost_ns; // to the target, for each hit

    bool stacks;          // add what stacks_trace needs under the user's --call-graph
    uint32_t stack_bytes; // a smaller copy than the user's --stack-bytes; 0 for theirs

    // By default it is set on every thread of every target process, and inherited by all that
    // they start, through exec too. Before a launch it comes on at the command's exec.
    const struct live_process *only; // if not NULL, the threads of this process alone
    bool every_cpu; // the whole machine instead; `thread` is NULL outside the target

    void (*hit)(void *data, struct live_thread *thread, const struct hit *hit);
    // Instead of `hit`, for a hook that gives records other than samples.
    void (*record)(void *data, struct live_thread *thread, const struct record *record);
    // Hits begin or end at `time_ns`: at first, as the budget sheds and restores, and at the end of
    // the recording, but not at listener_close. It is called in time order with the hits, and
    // never from session_listen itself. May be NULL.
    void (*toggled)(void *data, bool on, int64_t time_ns);
    void *data;
};

// Sets a hook and has its hits delivered. Fails with STALL_ERROR_PERMISSION or
// STALL_ERROR_UNSUPPORTED where that is the cause. If its tier is shed, it stays off until
// restored.
struct listener *session_listen(struct session *session, const struct listener_options *options,
                                GError **error);
// No callback follows. It may be called from the listener's own; the session closes the rest.
void listener_close(struct listener *listener);

// Records and ticks come as seldom as every 50 ms. This makes it 10 ms, for half a second at least.
void session_hurry(struct session *session);
