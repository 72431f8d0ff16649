// Opens one event on every thread of a tree of processes that goes on making threads meanwhile.
#pragma once

#include "schema/error.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct attach_options {
    struct perf_event_attr attr;
    const GArray *cpus; // one event for each of these (int); NULL for one that follows the thread
    // Called with each new descriptor and its index in `cpus`. May be NULL. On failure it sets
    // errno.
    bool (*opened)(int fd, guint index, void *data);
    void *data;
};

// Opens the event, inherited, on all threads of `pids` (pid_t) and of their descendants, which are
// added to it, unless the event has `inherit_thread`. Returns the descriptors in an array that
// closes them.
//
// A thread born meanwhile may or may not inherit the event. With `overlap` NULL it is left to that
// chance. Otherwise it is given one of its own, so it may have two, and `overlap` says if any may.
GArray *attach_tree(GArray *pids, const struct attach_options *options, bool *overlap,
                    GError **error);

// Opens the event for the whole machine.
GArray *attach_machine(const struct attach_options *options, GError **error);
