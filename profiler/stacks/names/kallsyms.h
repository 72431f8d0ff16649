// The names of the functions of the kernel and its modules.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct kallsyms;

// Reads `kallsyms` and `modules` in a folder like /proc, which takes the kernel a tenth of a
// second. Fails if the addresses are hidden.
struct kallsyms *kallsyms_read(const char *folder, GError **error);
void kallsyms_free(struct kallsyms *kallsyms);

// Whether `address` lies in the kernel's own image, whose code never changes.
bool kallsyms_is_built_in(const struct kallsyms *kallsyms, uint64_t address);
// Whether modules have been loaded or unloaded since it was read.
bool kallsyms_is_stale(const struct kallsyms *kallsyms);

// NULL unless a listed function is sure to hold `address`. BPF programs are left out, since
// unlisted code lies among them.
const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address);
