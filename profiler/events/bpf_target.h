// The recorder's side of profiler/bpf/target.bpf.c: which processes the programs take for the
// target's. What a member forks is a member.
#pragma once

#include "profiler/bpf/python_walk.h"
#include "profiler/events/bpf_objects.h"
#include "profiler/events/record.h"

struct bpf_target;

// Loads the object, which must be the first of `objects`. There are no members yet.
struct bpf_target *bpf_target_new(struct bpf_objects *objects, GError **error);
void bpf_target_free(struct bpf_target *target);

// A program for PERF_EVENT_IOC_SET_BPF, which drops the samples of outsiders.
int bpf_target_filter_fd(const struct bpf_target *target);
// The same for a clock. It takes the samples of threads that have Python frames itself, and writes
// them to this map of outputs.
int bpf_target_clock_fd(const struct bpf_target *target);
int bpf_target_clock_outputs_fd(const struct bpf_target *target);

// As the feed's.
void bpf_target_describe_python(struct bpf_target *target, pid_t pid,
                                const struct python_layout *layout);

// Adds processes (pid_t) and their descendants, though they fork meanwhile.
void bpf_target_add(struct bpf_target *target, const GArray *pids);
// Adds a launched command as it execs.
void bpf_target_await(struct bpf_target *target, pid_t pid);

// As side_band_admits, side_band_overdue and side_band_resume.
bool bpf_target_admits(struct bpf_target *target, const struct record *record);
bool bpf_target_overdue(struct bpf_target *target, int64_t horizon_ns, struct record *exit);
void bpf_target_resume(struct bpf_target *target);
