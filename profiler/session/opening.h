// One opening of a listener's event: its descriptors on every thread and CPU, connected to the
// rings. Only listeners.c uses this.
#pragma once

#include "profiler/session/session.h"

struct opening {
    struct listener *listener; // the caller's
    GArray *descriptors;       // NULL once closed
    GArray *ids;               // uint64_t: what its records carry
    struct span span;          // its records count in here
    bool on;                   // the listener has been told so
    uint64_t period;           // the event's, as the budget has lengthened it
    int slowdown;              // the budget's, when it was opened
    GHashTable *chosen; // if a thread may have two events: (thread, CPU) -> the id that counts
};

// Opens the event on the whole target, or on `only_pid` and its descendants if that is not 0.
// Fails as session_listen does.
struct opening *opening_new(struct session *session, const struct listener_options *options,
                            pid_t only_pid, GError **error);
void opening_free(struct opening *opening);

// Ends its span now, unless it has ended, and closes the descriptors. Records may still come.
void opening_close(struct opening *opening);

// Starts or stops the event, with its inherited copies.
void opening_enable(const struct opening *opening, bool enable);

// A thread born during an attach may have two events on a CPU. The one that is heard first counts,
// and this says whether a record is from the other.
bool opening_is_duplicate(struct opening *opening, uint32_t thread_id, const struct record *record);
