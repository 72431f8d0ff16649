// pprof's format: a gzipped protocol buffer, with source lines and inlined functions.
#pragma once

#include "tools/export/weights.h"

#include <stdio.h>

void pprof_print(FILE *out, const struct analysis *analysis, const struct weights *weights);
