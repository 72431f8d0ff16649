// Names recordings in a plot or a report.
#pragma once

#include <stddef.h>

// The name of the file `paths[index]`, or its whole path if another of the `count` has that name.
// Free it with g_free.
char *label_for(char *const *paths, size_t count, size_t index);
