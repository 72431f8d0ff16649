// Fetches debug files from the servers that the user has named in DEBUGINFOD_URLS.
#pragma once

#include "schema/error.h"

// Whether the user has named any.
bool debuginfod_is_wanted(void);

// Returns a descriptor of the debug file, or -1. That no server has it is not an error. It may take
// minutes, and gives up soon after another thread sets `stopping`.
int debuginfod_fetch(const char *build_id, int *stopping, GError **error);
