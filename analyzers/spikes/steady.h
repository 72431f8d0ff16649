// The slow requests that are in no spike: too short for one, or too common.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/spikes/blame.h"

// Many requests that waited for other work, for one cause.
struct steady {
    int64_t count;      // of all the slow requests outside spikes
    int64_t waiting_ns; // summed over those that had this cause
    int64_t total_ns;   // for which any was waiting
    struct span worst;
    uint32_t process_id;
    struct blame blame;
};

// Reads the paths of a sample of them, and credits each finding of `verdict` with the waiting that
// it explains. Returns whether most of the waiting is left, and is as `steady` describes.
bool steady_find(struct analysis *analysis, const struct findings *verdict, struct steady *steady);
