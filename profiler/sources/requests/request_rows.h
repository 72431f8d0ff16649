// Turns what the programs for requests say into rows of `request`, `resumption` and
// `histogram`.
#pragma once

#include "profiler/bpf/requests/messages.h"
#include "profiler/session/session.h"

struct request_rows;

struct request_rows *request_rows_new(struct session *session);
void request_rows_free(struct request_rows *rows);

// These two are called in time order, a sweep as of its beginning. A request that still waits has
// a row at once, now and then after that, and a last one when it is answered or gone.
void request_rows_add_reply(struct request_rows *rows, const struct request_message *reply);
// `messages` are all that it wrote.
void request_rows_add_sweep(struct request_rows *rows, const GString *messages);
// Writes those that still wait as they were last seen.
void request_rows_finish(struct request_rows *rows);

void request_rows_add_resumption(struct request_rows *rows,
                                 const struct resumption_message *message);

// Leaves out of the histogram what was answered until now.
void request_rows_begin(struct request_rows *rows);
// Writes the histogram of what was answered since the last call, as that of `interval`. Returns the
// length from which each of those had a row.
int64_t request_rows_add_histogram(struct request_rows *rows, struct span interval);
