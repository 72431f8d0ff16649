// What /proc/PID/task/TID says of a thread. Reading it neither stops nor wakes the thread, and
// takes some microseconds.
#pragma once

#include "profiler/arch/arch.h"

#include <sys/types.h>

// Running totals since the thread began.
struct schedstat {
    int64_t cpu_ns;
    int64_t runqueue_ns; // a wait is added when it ends
    int64_t slices;      // how often it was given a CPU
};

// False if the thread is gone, or the kernel keeps no such statistics.
bool task_schedstat(pid_t pid, pid_t tid, struct schedstat *totals);

// Whether the thread has not run between the two readings.
static inline bool schedstat_equal(const struct schedstat *a, const struct schedstat *b)
{
    return a->cpu_ns == b->cpu_ns && a->slices == b->slices;
}

enum task_sight {
    TASK_ASLEEP,
    TASK_AWAKE,   // running or runnable
    TASK_GONE,    // or on its way out
    TASK_REFUSED, // we may not trace it
};

// For a sleeping thread, fills in its pc and sp, and the arguments of the system call if it is in
// one.
enum task_sight task_registers(pid_t pid, pid_t tid, struct registers *registers);
// The same, from the text of the file `syscall`.
enum task_sight task_parse_registers(const char *text, struct registers *registers);

// Copies memory from `address` up to the first page that cannot be read. Returns the bytes copied.
size_t task_copy_memory(pid_t tid, uint64_t address, uint8_t *buffer, size_t bytes);
