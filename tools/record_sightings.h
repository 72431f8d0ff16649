// Follows spikes from one analysis of a live recording to the next, so that each is told once
// although the analyses' ranges overlap. Pure.
#pragma once

#include "analyzers/spikes/spikes.h"

enum sighting_state {
    SIGHTING_ENDED,
    SIGHTING_GOES_ON, // it will be sighted again: at eight times the length, and at its end
    SIGHTING_LOST,    // it had not ended when it was last seen
};

struct sighting {
    struct span span; // it may begin before the range that was analysed
    enum sighting_state state;
    const struct spike *spike; // NULL if it is lost and this analysis does not have it
};

struct sightings;

struct sightings *sightings_new(void);
void sightings_free(struct sightings *sightings);

// Returns what is news in `spikes`, which are those of `range`, as a new array of struct sighting
// by start. With `is_last` nothing is left for later. Ranges only move forward.
GArray *sightings_update(struct sightings *sightings, const GArray *spikes, struct span range,
                         bool is_last);

// When a spike that the last update left open is worth another look; INT64_MAX if there is none.
int64_t sightings_due_ns(const struct sightings *sightings);

// When the first of those began; INT64_MAX likewise.
int64_t sightings_open_since_ns(const struct sightings *sightings);
