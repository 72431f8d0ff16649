// Which processes are the target's: a bit for each pid of the recorder's namespace. The programs
// and the recorder share this memory, so it is plain C.
//
// A bit outlives its process. It is the fork that takes a pid which decides, before the child has
// run, so a pid that is used again is never mistaken.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MEMBERS_PID_LIMIT (1U << 22) // the kernel's PID_MAX_LIMIT

struct members {
    uint64_t pid_namespace; // the kernel's address of the recorder's
    uint32_t level;         // its depth: 0 for the first one
    uint32_t awaited;       // a launched command, which joins as it execs; or 0
    uint64_t bits[MEMBERS_PID_LIMIT / 64];
};

static inline uint64_t *members_word(struct members *members, uint32_t pid)
{
    // The compiler must not drop the remainder for what it knows of `pid`: older verifiers lose
    // that.
    __asm__ volatile("" : "+r"(pid));
    return &members->bits[pid % MEMBERS_PID_LIMIT / 64];
}

static inline bool members_have(struct members *members, uint32_t pid)
{
    return *(volatile uint64_t *)members_word(members, pid) >> pid % 64 & 1;
}

// Pid 0, which is the idle task or one that the recorder cannot see, is never a member.
static inline void members_set(struct members *members, uint32_t pid, bool is_member)
{
    uint64_t bit = (uint64_t)1 << pid % 64;
    if (!is_member)
        __sync_fetch_and_and(members_word(members, pid), ~bit);
    else if (pid > 0 && pid < MEMBERS_PID_LIMIT)
        __sync_fetch_and_or(members_word(members, pid), bit);
}

// The recorder may be adding both meanwhile, the parent first. Reading them in the other order
// never undoes that.
static inline void members_fork(struct members *members, uint32_t parent, uint32_t child)
{
    bool was_member = members_have(members, child);
    bool is_member = members_have(members, parent);
    if (is_member != was_member)
        members_set(members, child, is_member);
}

static inline void members_exec(struct members *members, uint32_t pid)
{
    if (pid == 0 || pid != members->awaited)
        return;
    members_set(members, pid, true);
    members->awaited = 0;
}
