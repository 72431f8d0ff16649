// Shows on a terminal that long work is going on.
#pragma once

#include <glib.h>
#include <stdbool.h>

struct progress;

// Whether stderr is a terminal that can redraw a line, and we are in its foreground.
bool progress_can_show(void);

// Once the work has taken half a second, keeps "stallscope: DOING... 3 s" on the last line of
// stderr. Returns NULL, which progress_stop accepts, unless progress_can_show. `doing` is borrowed.
struct progress *progress_start(const char *doing);

// Wipes the line.
void progress_stop(struct progress *progress);
typedef struct progress Progress;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_stop)
