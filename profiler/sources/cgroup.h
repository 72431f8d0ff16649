// The CPU quotas that bind a process, and the freezers that may stop it, under cgroup v1 or v2.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Where a process's cgroup can be read.
struct cgroup_place {
    char *folder;
    size_t mount_length; // the part of `folder` that is the highest cgroup in view
};

// The name of the process's cgroup in the v1 hierarchy of `controller`, as "cpu:/docker/4f2a", or
// else in that of v2, as ":/system.slice/api.service". It is read from /proc/PID/cgroup under
// `proc`. It is "" if the process is in neither, and NULL if it is gone.
char *cgroup_name(const char *proc, pid_t pid, const char *controller);

// Finds that cgroup among our own mounts, or else the process's. False if neither shows it. The
// caller frees `place->folder`.
bool cgroup_locate(const char *proc, pid_t pid, const char *name, struct cgroup_place *place);

// The folders of the cgroup at `path`, such as "/system.slice", in each hierarchy that has one and
// that we have mounted. systemd's hierarchies are v2 and name=systemd. Never NULL.
char **cgroup_folders(const char *proc, const char *path, bool only_systemds);

struct cgroup_quota {
    char *stat_path;             // the file that counts its throttled time
    int64_t quota_ns, period_ns; // NONE for a quota that is set out of view
};

// The quotas (struct cgroup_quota) of the cgroup and those above it, nearest first. If there is
// none, and a cgroup out of view could have one, that is listed where the kernel can count for it.
GArray *cgroup_quotas(const struct cgroup_place *place);

// The running total of throttled time in a quota's file.
bool cgroup_throttled(const char *stat_path, int64_t *throttled_ns);

// Finds the file that says whether a cgroup is frozen, for the caller to free. `*path` is NULL if
// it cannot be, or only together with us. False if the cgroup is out of view.
bool cgroup_freezer(const char *proc, pid_t pid, const char *name, char **path);

// Whether that file says so. A cgroup is also frozen if one above it is.
bool cgroup_is_frozen(const char *path);
