// What `record` says on stderr: a live line on a terminal, notes, and a last word.
#pragma once

#include "profiler/profiler.h"

struct status {
    struct writer *writer;
    bool started; // until then notes wait, so that a failure to start is the only line
    GPtrArray *waiting;
    bool line_is_shown;
};

// Has the writer's notes shown from status_start on.
void status_init(struct status *status, struct writer *writer);
void status_clear(struct status *status);
typedef struct status Status;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Status, status_clear)

void status_start(struct status *status);

// Redraws the live line, if stderr is a terminal and we are in its foreground.
void status_show(struct status *status, struct profiler_status profiler);
void status_hide(struct status *status);

// Names the file and the next command.
void status_close(struct status *status, struct profiler_status profiler, const char *path);
