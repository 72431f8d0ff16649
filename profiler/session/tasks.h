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

// Learns from /proc of `root` and its descendants, with their threads and mappings.
void tasks_adopt(struct tasks *tasks, pid_t root, uint32_t family, int64_t time_ns);
// Whether a living process is of that family, or of an unknown one.
bool tasks_may_have_family(const struct tasks *tasks, uint32_t family);

// Learns from /proc what is there after lost records: the known processes, the launched `command`
// unless that is 0, and their descendants. What is no longer there ends.
void tasks_scan(struct tasks *tasks, pid_t command, int64_t time_ns);

// Reads the CPU time and affinity of all the processes, or else of a few dozen in turn, and
// rewrites the rows that changed.
void tasks_poll(struct tasks *tasks, int64_t now_ns, bool all);
// Puts the rows that were held back, but for those of brief tasks: see schema/holdback.h.
void tasks_flush(struct tasks *tasks, int64_t now_ns, bool last);

const GPtrArray *tasks_processes(const struct tasks *tasks);
// `command` unless it is 0, and then the other pids (pid_t).
GArray *tasks_pids(const struct tasks *tasks, pid_t command);
struct live_process *tasks_process(const struct tasks *tasks, pid_t pid);
guint tasks_thread_count(const struct tasks *tasks);
struct live_thread *tasks_thread(const struct tasks *tasks, pid_t tid);

// Takes in a thread whose birth was missed. NULL if it has exited.
struct live_thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns);
