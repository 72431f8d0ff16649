// Finds the files whose functions have no names, where that hides much of the result.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/fact.h"

// A new list of a few warnings, worst first.
GPtrArray *unnamed_code(struct analysis *analysis);
