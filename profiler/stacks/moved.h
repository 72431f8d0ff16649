// Recognises code that a process has copied from a binary and mapped back at the same address, as
// large servers do to get huge pages. The kernel then names no file, or a scratch one.
#pragma once

#include "profiler/stacks/files.h"

// Whether it is memory that no file backs.
bool mapping_is_anonymous(const struct mapping *mapping);
// Whether it is that, or a file that has no name, such as a memfd.
bool moved_may_be_copy(const struct mapping *mapping);

// Whether the process has the binary's code where `mapping` overlaps it at that load bias. It
// compares a few pieces.
bool moved_holds_code(pid_t task, const struct mapping *mapping, struct binary *binary,
                      uint64_t bias);

// The code of which `mapping` is a copy, with a new reference, and its load bias; or NULL. It is
// sought in the files that are mapped on either side. `listed` is from proc_maps_list.
struct code *moved_find_code(struct files *files, pid_t task, GArray *listed,
                             const struct mapping *mapping, uint64_t *bias);
