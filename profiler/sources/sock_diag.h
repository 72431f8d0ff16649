// The states of TCP sockets, from the kernel's sock_diag.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Removes from `inodes`, a set of sockets, those that are established in the network namespace of
// any of `pids`, which is of pid_t. False if some namespace would not tell: entering one that is
// not ours takes CAP_SYS_ADMIN. A process that has gone is passed over.
bool sock_diag_remove_established(const GArray *pids, GHashTable *inodes);
