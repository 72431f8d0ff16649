// The forks, execs, exits and mappings of the whole machine, sifted for the target's. The kernel's
// set of members cannot do that: by the time a record is read, its pid may be someone else's. So
// this keeps a set of its own, which moves with the records' time.
#pragma once

#include "profiler/bpf/members.h"
#include "profiler/events/record.h"

struct side_band;

struct side_band *side_band_new(void);
void side_band_free(struct side_band *side_band);

// The recorder added a process at `time_ns`, which is no earlier than at the last call.
void side_band_add(struct side_band *side_band, pid_t pid, int64_t time_ns);

// Takes the kernel's word for who is a member, after records were lost.
void side_band_resume(struct side_band *side_band, const struct members *members);

// Whether a record of HOOK_TASKS is the target's. It must see them all, in time order.
bool side_band_admits(struct side_band *side_band, const struct record *record);

// The kernel reports an exit in the middle of an exec that gains privileges, though the process
// goes on. So such an exit is held back, and dropped at the next sign of life. This gives one that
// turned out to be real by `horizon_ns`.
bool side_band_overdue(struct side_band *side_band, int64_t horizon_ns, struct record *exit);
