// The names of the kernel's functions.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct kallsyms;

// Reads a file like /proc/kallsyms, which takes the kernel a tenth of a second. Fails if the
// addresses are hidden.
struct kallsyms *kallsyms_read(const char *path, GError **error);
void kallsyms_free(struct kallsyms *kallsyms);

// NULL for code that the file did not list, such as a module that was loaded later.
const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address);
