// The uprobes in the callers of a plan's functions, where calls that escape it land.
#pragma once

#include "profiler/runtimes/probes/probes.h"

struct callers;

// `arm` is given some actions for another binary, and returns their probes or NULL.
struct callers *callers_new(const struct probe_plan *plan,
                            struct probes *(*arm)(void *data, struct binary *caller,
                                                  const GArray *actions),
                            void *data);
// Their listeners must be closed, by callers_disarm or by the session's end.
void callers_free(struct callers *callers);
void callers_disarm(struct callers *callers);

// Probes the calls that `caller` makes through its procedure linkage table.
void callers_foresee(struct callers *callers, struct binary *caller);
// If a call that may escape begins at `firing`, probes where it will return.
void callers_learn(struct callers *callers, const struct firing *firing);
