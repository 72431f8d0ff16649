// The target's living processes and threads: follows forks, execs, exits and mappings, writes their
// rows, and tells the sources.
#pragma once

#include "profiler/session/session.h"

struct tasks;

struct tasks *tasks_new(struct session *session);
void tasks_free(struct tasks *tasks);

// Opens the event that reports on tasks.
bool tasks_listen(struct tasks *tasks, GError **error);

// Learns from /proc what is there, at an attach and after lost records: the session's process and
// its descendants, with their threads and mappings. What is no longer there ends.
void tasks_scan(struct tasks *tasks, int64_t time_ns);

// Reads each process's CPU time and affinity, and rewrites the rows that changed.
void tasks_poll(struct tasks *tasks, int64_t now_ns);

const GPtrArray *tasks_processes(const struct tasks *tasks);
struct live_process *tasks_process(const struct tasks *tasks, pid_t pid);
guint tasks_thread_count(const struct tasks *tasks);
struct live_thread *tasks_thread(const struct tasks *tasks, pid_t tid);

// Takes in a thread whose birth was missed. NULL if it has exited.
struct live_thread *tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, int64_t time_ns);
