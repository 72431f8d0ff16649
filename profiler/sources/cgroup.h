// The CPU quotas that bind a process, under cgroup v1 or v2.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Where a process's cgroup of the cpu controller can be read.
struct cgroup_place {
    char *folder;
    size_t mount_length; // the part of `folder` that is the highest cgroup in view
};

// The cgroup's name, as "1:/docker/4f2a" or "2:/system.slice/api.service", from /proc/PID/cgroup
// under `proc`. It is "" if the process is in no hierarchy that could limit it, and NULL if it is
// gone.
char *cgroup_name(const char *proc, pid_t pid);

// Finds that cgroup among our own mounts, or else the process's. False if neither shows it. The
// caller frees `place->folder`.
bool cgroup_locate(const char *proc, pid_t pid, const char *name, struct cgroup_place *place);

struct cgroup_quota {
    char *stat_path;             // the file that counts its throttled time
    int64_t quota_ns, period_ns; // NONE for a quota that is set out of view
};

// The quotas (struct cgroup_quota) of the cgroup and those above it, nearest first. If there is
// none, and a cgroup out of view could have one, that is listed where the kernel can count for it.
GArray *cgroup_quotas(const struct cgroup_place *place);

// The running total of throttled time in a quota's file.
bool cgroup_throttled(const char *stat_path, int64_t *throttled_ns);
