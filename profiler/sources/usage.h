// The kernel's running totals for a process and for the machine, from the text of files in /proc.
// Each parser takes NULL for a file that cannot be read, and gives NONE for what is not there.
#pragma once

#include "schema/rows.h"

struct process_usage {
    int64_t user_ticks, system_ticks;
    int64_t faults, major_faults; // the first includes the second
};

// From /proc/PID/stat.
bool usage_parse_process(const char *text, struct process_usage *usage);

struct machine_usage {
    int64_t busy_ticks, steal_ticks; // summed over CPUs
    int64_t switches, forks;
    int cpus; // online
};

// From /proc/stat.
struct machine_usage usage_parse_machine(const char *text);

// The page faults of all processes, from /proc/vmstat.
int64_t usage_parse_faults(const char *text);

// The microseconds in which some task was stalled, from a file of /proc/pressure.
int64_t usage_parse_pressure(const char *text);
