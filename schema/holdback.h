// Keeps the rows of new tasks from a recording until they prove to matter, so that a program that
// makes thousands a second does not fill the file with tasks of which nothing else is known.
//
// A held task's own row waits here, with those that every task has: its totals, its processors and
// its coverage. Any other row that refers to it releases them all, and so does growing old.
#pragma once

#include "schema/rows.h"

// A task that ends sooner than this is brief.
#define HOLDBACK_BRIEF_NS (100 * NS_PER_MS)

struct holdback;

// `put` is given each row that is to be written.
struct holdback *holdback_new(void (*put)(void *data, enum table_id table, const void *row),
                              void *data);
void holdback_free(struct holdback *holdback);

// Holds the thread or process of that id, which is the newest of its table and has no row yet.
void holdback_hold(struct holdback *holdback, enum table_id table, uint32_t id);

// Every row passes through here. With nothing held, it costs one test.
void holdback_put(struct holdback *holdback, enum table_id table, const void *row);

// Releases the tasks that are not brief by `now_ns`, and drops the brief ones that no row can still
// be expected to name. With `is_last` none stays, and those that live are released. Returns how
// many it dropped.
size_t holdback_settle(struct holdback *holdback, int64_t now_ns, bool is_last);
