// What `record` says on stderr: a live line on a terminal, notes, and a last word. A pipe that is
// full or a terminal that is held does not hold the recorder up.
#pragma once

#include "profiler/profiler.h"
#include "tools/record_target.h"

struct status {
    struct target *target;
    struct background *speaker;
    bool started; // until then notes wait, so that a failure to start is the only line
    GPtrArray *waiting;
    bool line_is_shown;
};

bool status_init(struct status *status, struct target *target, GError **error);
// Waits until all has been said, or for a second once we have been told to stop.
void status_clear(struct status *status);
typedef struct status Status;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Status, status_clear)

// As status_say, but from status_start on.
void status_announce(struct status *status, const char *message);

// A callback for writer_on_note. Notes are shown from status_start on.
void status_on_note(const struct note *note, void *status);
void status_start(struct status *status);

// As command_say.
void status_say(struct status *status, const char *message);

// Redraws the live line, if stderr is a terminal and we are in its foreground.
void status_show(struct status *status, struct writer *writer, struct profiler_status profiler);

// Names the file and the next command.
void status_close(struct status *status, struct writer *writer, struct profiler_status profiler);
