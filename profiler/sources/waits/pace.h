// Chooses how long a wait must last to be reported, and how finely the rest is sampled and summed,
// so that rows keep to a rate. Pure.
#pragma once

#include "profiler/bpf/waits/messages.h"
#include "schema/span.h"

struct pace {
    struct wait_settings settings; // but for `overdue_ns` and `epoch`, which are the caller's
    unsigned step;                 // of the threshold
    double credit_rows;
    int64_t updated_ns;
    struct wait_tally latest;

    int64_t window_ns; // since when `window` has held
    struct wait_tally window;
    double long_rows_per_s; // of waits that no threshold spares, in the last window

    int64_t buckets_ns, buckets; // since then, so many threads' totals came due
};

// `rows_per_s` is what can be afforded, or INFINITY. It begins with every wait.
void pace_init(struct pace *pace, double rows_per_s, int64_t now_ns);

// Takes in the kernel's running totals, and updates the settings. A burst of a second's rows
// passes. After that the threshold rises at once to where the rows fit, and it falls when they have
// fitted a lower one for half a second. Call it every 50 ms or so.
void pace_update(struct pace *pace, const struct wait_tally *tally, double rows_per_s,
                 int64_t now_ns);
