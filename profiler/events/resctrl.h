// The memory traffic of the groups that someone has made in resctrl (Linux's
// Documentation/filesystems/resctrl.rst). Nothing here makes or changes one.
#pragma once

#include <glib.h>
#include <stdbool.h>

struct resctrl_group {
    char *name;   // its path within resctrl; "/" is the default group
    char **files; // mbm_total_bytes, for each L3 cache
    // It is a control group. Those count their monitor groups too, and together the whole machine.
    bool is_control;
};

// The struct resctrl_group that count traffic, control groups first. Empty if it is not mounted.
GArray *resctrl_groups(const char *sysfs);

// The bytes that the group has moved; -1 if some cache cannot tell, or the group has gone.
double resctrl_read_bytes(const struct resctrl_group *group);
