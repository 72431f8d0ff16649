// What the checks share: the list that they fill, and remedies that suit where we run.
#pragma once

#include "profiler/checks/checks.h"

#include <linux/capability.h>

GArray *check_list_new(void);

void check_passed(GArray *checks, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
// `remedy` is copied.
void check_failed(GArray *checks, const char *name, enum check_outcome outcome, const char *remedy,
                  const char *format, ...) G_GNUC_PRINTF(5, 6);

// How to get a capability, as in REMEDY_FOR_CAPABILITY(PERFMON): on a host or in a container, as
// root or not.
#define REMEDY_FOR_CAPABILITY(name) remedy_for_capability(#name, CAP_##name)
char *remedy_for_capability(const char *name, int capability);
// How to get past a seccomp filter that refuses perf_event_open. Sudo never does.
const char *remedy_for_filter(void);
// How to get at tracefs, which takes root and CAP_SYS_ADMIN.
char *remedy_for_tracefs(void);

// Adds the check "quotas": whether the CPU quotas of a process can be read, and what they are.
void check_quotas(GArray *checks, pid_t pid);

// Adds the check "bpf" and, if that engine loads, one for each of its parts. Returns whether it
// does.
bool check_bpf(GArray *checks);
bool bpf_loads(void);
