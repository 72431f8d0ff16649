// One ranked list of findings for a whole service.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/service.h"

// Runs each finder of the catalog on its subjects. Like findings of a pool become one. What was not
// examined is left out where another process's answer covers it: see speakers_cover.
const struct findings *verdict_of(struct service *service);

// The process that the figures of one process are about: that of the costliest finding, else the
// service's main one.
struct analysis *verdict_leader(struct service *service);

// Likewise among those whose pauses are known, if there are any.
struct analysis *verdict_leader_in_pauses(struct service *service);
