// Turns the messages of profiler/bpf/waits.bpf.c into rows. They come in time order.
#pragma once

#include "profiler/session/waits.h"
#include "profiler/sources/waits/report.h"

struct wait_rows;

// No row begins before `since_ns`.
struct wait_rows *wait_rows_new(struct session *session, int64_t since_ns);
void wait_rows_free(struct wait_rows *rows);

void wait_rows_add_totals(struct wait_rows *rows, struct live_thread *thread,
                          const struct totals_message *message);
void wait_rows_add_report(struct wait_rows *rows, struct live_thread *thread,
                          const struct wait_report *report);

// The source's callbacks of the same names.
void wait_rows_inspect(struct wait_rows *rows, struct sample *row);
void wait_rows_thread_ended(struct wait_rows *rows, const struct live_thread *thread);
void wait_rows_process_ended(struct wait_rows *rows, const struct live_process *process);
void wait_rows_forget(struct wait_rows *rows);
