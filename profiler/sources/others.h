// Finds which other programs keep this machine's CPUs busy, as top would. It keeps their names and
// nothing else of them.
#pragma once

#include "profiler/session/session.h"

struct others;

struct others *others_new(struct session *session);
void others_free(struct others *others);

// Goes on with a round of the machine's processes for a fraction of a millisecond. A round begins
// at most once a second, and at its end each busy program gets a reading of SERIES_OTHER_CPU.
void others_poll(struct others *others, int64_t now_ns);
