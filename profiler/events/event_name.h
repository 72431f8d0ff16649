// Turns an event's name into what perf_event_open takes, through libpfm4 or sysfs.
#pragma once

#include "profiler/events/pmu.h"

// `name` is libpfm4's ("cycles", "icx::OCR:READS_TO_CORE_DRAM", "r412e") or sysfs's ("tsc",
// "msr/tsc/", "amd_umc/event=0x0a,rdwrmask=1/"). Returns the struct pmu_event whose counts add up
// to it. An unknown name is a STALL_ERROR_USAGE that suggests the nearest known ones.
GArray *event_name_encode(const char *sysfs, const char *name, GError **error);

// Adds to `names` (char *, which the array frees) each name of a list such as
// "cycles,cpu/a=1,b=2/", unless it is there already.
void event_name_split(const char *list, GPtrArray *names);
