// The target's living processes and threads: follows forks, execs, exits and mappings, writes their
// rows, and tells the sources.
#pragma once

#include "profiler/session/source.h"

struct tasks;

// Borrows all three. `sources` is of struct open_source.
struct tasks *tasks_new(struct writer *writer, struct stacks *stacks, const GArray *sources);
void tasks_free(struct tasks *tasks);

// Takes in a record of HOOK_TASKS.
void tasks_follow(struct tasks *tasks, const struct record *record);

// Learns from /proc what is there, at an attach and after lost records: `root`, the known processes
// and their descendants, with their threads and mappings. What is no longer there ends.
void tasks_scan(struct tasks *tasks, pid_t root, int64_t time_ns);

// Reads each process's CPU time and affinity, and rewrites the rows that changed.
void tasks_poll(struct tasks *tasks, int64_t now_ns);

const GPtrArray *tasks_processes(const struct tasks *tasks);
// `root`, and then the other pids (pid_t): an orphan is no longer among its descendants.
GArray *tasks_pids(const struct tasks *tasks, pid_t root);
struct live_process *tasks_process(const struct tasks *tasks, pid_t pid);
guint tasks_thread_count(const struct tasks *tasks);
struct live_thread *tasks_thread(const struct tasks *tasks, pid_t tid);

// Takes in a thread whose birth was missed. NULL if it has exited.
struct live_thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns);
