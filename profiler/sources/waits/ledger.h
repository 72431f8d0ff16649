// Turns one thread's running totals into intervals. Pure.
#pragma once

#include "profiler/bpf/waits/messages.h"
#include "schema/rows.h"

#define LEDGER_ROWS 3

// Zero before the first message.
struct thread_ledger {
    struct totals written; // what the rows so far add up to, and where the last one ends
    int64_t turn_ns;       // where its latest row of the table `turn` ended
};

// Fills in the rows that a message adds, but for their thread, and returns how many. None overlaps
// an earlier one, begins before `floor_ns` or holds more time than it is long: what does not fit is
// carried on. So totals may be told twice, or not at all, and still add up.
size_t thread_ledger_add(struct thread_ledger *ledger, const struct totals_message *message,
                         int64_t floor_ns, struct thread_time rows[LEDGER_ROWS]);

// Whether the message makes a row of the table `turn`, which names no thread. A turn that goes on
// is written in pieces.
bool thread_ledger_turn(struct thread_ledger *ledger, const struct totals_message *message,
                        int64_t floor_ns, struct long_turn *row);
