// What this machine, these privileges and a process allow, found by trying. The trials are made on
// ourselves; another process is only read, and never probed or asked for anything.
#pragma once

#include "schema/error.h"

#include <sys/types.h>

enum check_outcome {
    CHECK_WORKS,
    CHECK_LIMITED, // a recording would lack something
    CHECK_BLOCKED, // there would be no recording
};
extern const char *const check_outcome_names[];

struct check {
    const char *name;
    enum check_outcome outcome;
    char *summary; // what works, or what is missing and what that costs
    char *remedy;  // NULL if it works
};

// Each returns an array of struct check that frees them.
GArray *checks_of_machine(void);
// Fails if `pid` is not a living process.
GArray *checks_of_process(pid_t pid, GError **error);
