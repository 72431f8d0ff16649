// What --pause and --sync ask for: finding the functions, and saying why not.
#pragma once

#include "profiler/options.h"
#include "profiler/runtimes/probes/plan.h"

struct user_pause;

// NULL with no error if neither option was given.
struct user_pause *user_pause_new(const struct profiler_options *options, GError **error);
void user_pause_free(struct user_pause *user);

// The files that the options name by a path (char *), borrowed. The caller frees the array.
GPtrArray *user_pause_paths(const struct user_pause *user);

// Looks for the functions in the plan's binary, and with `can_probe` adds their probes. Returns
// whether it has either. The user_pause must outlive the plan.
bool user_pause_plan(struct user_pause *user, struct probe_plan *plan, bool can_probe);

// Writes the frame rules by which samples in `binary` stand in for probes. Returns whether it has
// the pause's own function.
bool user_pause_write_rules(const struct user_pause *user, struct binary *binary,
                            struct writer *writer);

// Fails if a function cannot be probed, or was in none of the plans so far. `binaries` give the
// near names. One that may yet turn up passes: if `expects_more`, or if its library is named and is
// not among them.
bool user_pause_check(const struct user_pause *user, const GPtrArray *binaries, bool expects_more,
                      GError **error);

// At the end, notes what was never found or could not be probed.
void user_pause_report(const struct user_pause *user, struct writer *writer);
