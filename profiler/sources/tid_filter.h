// A short description of the target's thread ids, for the kernel to sift a machine-wide tracepoint
// by. It lets some other ids through as well.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

// The kernel tests the ranges one after another, at every event on the machine.
#define TID_FILTER_RANGES 16

struct tid_filter {
    struct tid_range {
        pid_t first, last;
    } ranges[TID_FILTER_RANGES]; // in order
    size_t count;
};

// Admits `tids` (pid_t; they are sorted in place), and the ids that the kernel will give
// out after `last_given`, until they wrap. Of the other ids it leaves out the widest stretches.
struct tid_filter tid_filter_of(GArray *tids, pid_t last_given);

bool tid_filter_admits(const struct tid_filter *filter, pid_t tid);

// As a tracepoint filter on the field `pid`.
char *tid_filter_text(const struct tid_filter *filter);
