// Keeps uprobes in the target's processes, where the feed takes no event for each thread
// (HOOK_UPROBES). The kernel has a uprobe in an address space for as long as some thread of it has
// the uprobe's event, even a disabled one, and every thread's hits then reach the feed. Such an
// event is an anchor, and each process that maps the binary gets one.
//
// A new process runs for some milliseconds before we hear of it, and with no anchor its first hit
// takes the probe out. So the processes that are there at the start also get a bridge: an anchor
// that all their new threads and children inherit. Bridges are given up once many threads have
// inherited them.
#pragma once

#include "profiler/session/session.h"

// All sets of anchors. It has to be told of the session's tasks before their owners are.
struct anchorage;

struct anchorage *anchorage_new(struct session *session);
// Its sets have been freed.
void anchorage_free(struct anchorage *anchorage);

void anchorage_begin_process(struct anchorage *anchorage, struct live_process *process);
void anchorage_end_process(struct anchorage *anchorage, const struct live_process *process);
void anchorage_begin_thread(struct anchorage *anchorage, const struct live_thread *thread);
void anchorage_end_thread(struct anchorage *anchorage, const struct live_thread *thread);
void anchorage_map(struct anchorage *anchorage, struct live_process *process,
                   const struct mapping *mapping);
void anchorage_tick(struct anchorage *anchorage);

// The anchors of one set of uprobes.
struct anchors;

struct anchors_options {
    uint64_t tracepoint;
    const struct binary *binary;
    pid_t only; // for this process alone, or 0
    enum tier tier;
    // A process that maps the binary has got the probes, or lost them. Not called for what
    // anchors_since_ns says of it as it maps the binary or is forked.
    void (*toggled)(void *data, const struct live_process *process, bool on, int64_t time_ns);
    void *data;
};

// Sets them. It takes some tens of milliseconds.
struct anchors *anchors_new(struct anchorage *anchorage, const struct anchors_options *options);
// Takes them out, with no call of `toggled`. `anchors` may be NULL, here and below.
void anchors_close(struct anchors *anchors);
// For when the session has closed their listeners.
void anchors_free(struct anchors *anchors);

// Since when the process has had the probes without a break, or NONE.
int64_t anchors_since_ns(const struct anchors *anchors, const struct live_process *process);
