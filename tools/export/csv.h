// Curves and pauses as one table, for a spreadsheet. docs/export.md lists its columns.
#pragma once

#include "analyzers/analysis.h"
#include "schema/error.h"

#include <stdio.h>

enum csv_part { CSV_CURVES, CSV_PAUSES, CSV_BOTH };
extern const char *const csv_part_names[]; // of the first two

// The analysis has no limit on its lists. Fails with STALL_ERROR_INPUT, before it prints anything,
// if the recording has no source of what is asked for.
bool csv_print(FILE *out, struct analysis *analysis, enum csv_part part, GError **error);
