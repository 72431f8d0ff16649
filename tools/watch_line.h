// What `watch` says of a spike.
#pragma once

#include "tools/record_sightings.h"

enum line_form {
    LINE_TERMINAL, // with the time of day
    LINE_LOG,      // with the date and the zone too
    LINE_JSON,
};

// One line with its newline, in which no name can steer a terminal. `clock` is a reading of both
// clocks; take it afresh, since the wall clock may have been set. Free the line with g_free.
char *watch_line(struct analysis *subject, const struct sighting *sighting,
                 struct words_clock clock, enum line_form form);
