// Folded stacks, for flamegraph.pl, inferno and speedscope: "main;serve;parse 1200000".
#pragma once

#include "tools/export/weights.h"

#include <stdio.h>

// One line for each stack that reads differently, sorted.
void folded_print(FILE *out, const struct recording *recording, const struct weights *weights);
