// Shows on a terminal that long work is going on.
#pragma once

#include <glib.h>

struct progress;

// Once the work has taken half a second, keeps "stallscope: DOING... 3 s" on the last line of
// stderr. Returns NULL, which progress_stop accepts, unless stderr is a terminal and we are in its
// foreground. `doing` is borrowed.
struct progress *progress_start(const char *doing);

// Wipes the line.
void progress_stop(struct progress *progress);
typedef struct progress Progress;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_stop)
