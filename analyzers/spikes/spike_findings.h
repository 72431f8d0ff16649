// What spikes add to the verdict.
#pragma once

#include "analyzers/findings.h"

// `verdict` has all the other findings of the service. One of them that already tells the story of
// some slow requests is credited with their waiting. The other spikes become findings, one for each
// cause.
void spikes_find(struct analysis *subject, struct findings *verdict);
