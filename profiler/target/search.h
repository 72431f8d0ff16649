// Finds the processes that a selector names. It only reads.
#pragma once

#include "profiler/host/proc.h"
#include "profiler/selector.h"

struct search;

// Borrows `selector`. Fails, with the remedy, for a pid or a cgroup that is not there.
struct search *search_new(const struct selector *selector, GError **error);
void search_free(struct search *search);
typedef struct search Search;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

// The pids (pid_t) that may match now, perhaps more than once. For names this reads a file for each
// process of the machine; otherwise its cost grows only with what is found.
GArray *search_list(struct search *search);

// For names: adds to `pids` those of the ids from `first` to `last` that may match.
void search_list_range(const struct search *search, pid_t first, pid_t last, GArray *pids);

struct match {
    pid_t pid;
    struct proc_stat stat;
};

// Those of `pids` that do match (struct match), once each and oldest first, so that a parent comes
// before its children. Never ourselves, our helpers, a kernel thread or a process that has exited.
GArray *search_confirm(const struct search *search, const GArray *pids);

// Fails, saying that nothing matched and what to try.
bool search_fail(const struct search *search, GError **error);
