// Pairs one process's probe hits into intervals. It is a pure state machine, fed in time order.
// What is in doubt is dropped and counted: an interval is only ever made of a beginning and its
// own end.
#pragma once

#include "schema/rows.h"

#define CAUSE_BYTES 64

// What a hit is matched by.
struct mark {
    const void *rule; // which kind of interval
    uint64_t task;    // the thread, or the goroutine
    // For a call: how deep its frame lies, and its return address. Both are 0 where a beginning and
    // an end are separate sites, and such intervals do not nest.
    uint64_t depth, link;
    int64_t time_ns;
};

struct interval {
    struct mark mark; // of its beginning
    int64_t end_ns;
    int64_t restart_ns; // 0 if unknown
    struct span sync;   // empty if unknown
    uint32_t thread_id, stack_id;
    bool is_pause, is_idle, is_sync;
    bool goes_on; // the call is jumping back to its entry
    char cause[CAUSE_BYTES];
};

struct pairing {
    GArray *open;             // struct interval, oldest first
    GArray *finished;         // likewise by their ends, until they are taken
    int64_t unended;          // beginnings that were dropped
    int64_t unended_pause_ns; // the latest of them that was a pause's, or 0
    // The stack for a beginning that is yet to come: the two arrive in either order.
    GArray *early_stacks;
};

void pairing_init(struct pairing *pairing);
void pairing_clear(struct pairing *pairing);

// Opens an interval, first dropping those of the task that lie as deep or deeper: an exception or
// a longjmp has left them. Returns it for the caller to fill in, or NULL if it is no new one.
struct interval *pairing_begin(struct pairing *pairing, const struct mark *mark);
// Gives the interval that begins at `mark` its stack.
void pairing_stack(struct pairing *pairing, const struct mark *mark, uint32_t stack_id);
// The call at `mark` jumps to its own entry.
void pairing_again(struct pairing *pairing, const struct mark *mark);
// The runtime stops its own clock for the task's open interval, and begins to wake its threads. The
// interval ends here if that is prompt, so as to agree with the runtime's log. A slow restart,
// which the log would hide, counts in full.
void pairing_restart(struct pairing *pairing, const struct mark *mark);
// Closes the interval that `mark` ends, if there is one and it began at `since_ns` or later.
bool pairing_end(struct pairing *pairing, const struct mark *mark, int64_t since_ns,
                 struct interval *ended);
// Adds to `finished`, in place of the calls that were nested in it.
void pairing_finish(struct pairing *pairing, const struct interval *interval);

// Makes `sync` the sync phase of the task's open intervals. One that they have already is extended
// if this follows closely, as in a loop over threads. A start of NONE is the interval's own.
void pairing_sync(struct pairing *pairing, const void *rule, uint64_t task, struct span sync);

// Hits are missing from `gap`: drops whatever is open, and what finished in or after the gap's
// start. Returns when the earliest of the finished pauses began, or else the gap's start.
int64_t pairing_lose(struct pairing *pairing, struct span gap);
// Sets every stack id to 0.
void pairing_forget_stacks(struct pairing *pairing);
