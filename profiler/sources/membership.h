// Which cgroup of one hierarchy each process of the target is in. A child is taken to be in its
// parent's, and a move is noticed within 200 ms, or 10 ms for each process if that is longer.
#pragma once

#include "profiler/session/session.h"

// A cgroup that has processes of the target. It is freed when the last one leaves.
struct cgroup {
    char *name;         // see cgroup_name
    GPtrArray *members; // struct live_process
    void *data;         // the source's; NULL until its first review
    int64_t reviewed_ns;
};

struct membership_class {
    const char *controller; // see cgroup_name
    // Called for a new cgroup, and then every 200 ms or so. `pid` is a member, whose mounts may be
    // the only way to it.
    void (*review)(void *self, struct cgroup *cgroup, pid_t pid);
    // The process is seen to be in the cgroup, for the first time if `moved`.
    void (*placed)(void *self, const struct live_process *process, struct cgroup *cgroup,
                   bool moved, int64_t time_ns);
    GDestroyNotify free_data;
};

struct membership;

struct membership *membership_new(const struct membership_class *class, void *self);
void membership_free(struct membership *membership);

// For a source's process_began, process_ended and tick.
void membership_add(struct membership *membership, const struct live_process *process);
void membership_remove(struct membership *membership, const struct live_process *process);
void membership_tick(struct membership *membership, int64_t now_ns);

// NULL if the process was gone before we looked.
struct cgroup *membership_of(const struct membership *membership,
                             const struct live_process *process);

// The cgroups, by name.
GHashTable *membership_cgroups(const struct membership *membership);
