// What /proc says of a process. Any of it may be gone by the time it is asked for.
#pragma once

#include "schema/error.h"

#include <stdint.h>
#include <sys/types.h>

struct proc_stat {
    char name[64];
    char state; // R, S, D, Z...
    pid_t parent;
    int64_t start_ticks;
    bool is_kernel_thread;
};

// False if no process has the pid. It is several times quicker than the rest.
bool proc_exists(pid_t pid);
// False if the thread is gone. A zombie is still there.
bool proc_stat(pid_t pid, pid_t tid, struct proc_stat *stat);
// Whether it is there and has not exited.
bool proc_is_running(pid_t pid, pid_t tid);
// Whether all the threads of a process have, given the `stat` of its first.
bool proc_has_exited(pid_t pid, const struct proc_stat *stat);
// Whether it is this process, or a helper that it forked.
bool proc_is_ours(pid_t pid);
// The id that was last given to a thread or a process, or 0.
pid_t proc_newest_id(void);

struct proc_status {
    pid_t process;     // that the thread belongs to
    pid_t own_process; // the same, as its own pid namespace numbers it
    pid_t own_pid;     // the thread's number there
    uid_t uid;         // effective
    uid_t file_uid;    // which owns the files that it creates
};

// False, with `status` unchanged, if the thread is gone.
bool proc_status(pid_t tid, struct proc_status *status);
// The process that a thread belongs to, or 0.
pid_t proc_process_of(pid_t tid);
// Fails, with the remedy, unless a pid from the user is that of a process that we can see.
bool proc_check_pid(pid_t pid, GError **error);
// Its command line with spaces between the words, or NULL. Free it with g_free.
char *proc_command_line(pid_t pid);

// The threads of a process (pid_t).
GArray *proc_threads(pid_t pid);
// Adds to `pids` (pid_t) all the descendants of those in it, parents first, but none of ours.
void proc_add_descendants(GArray *pids);

// The number of CPUs that any of its first threads may run on, or 0.
int proc_affinity(pid_t pid);
// The CPU time of all its threads, living and dead, or NONE.
int64_t proc_cpu_ns(pid_t pid);
