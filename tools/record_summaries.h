// Writes a flight recorder's summaries, as readings of the series named "summary.*".
#pragma once

#include "analyzers/summary.h"
#include "schema/writer.h"

struct summaries;

struct summaries *summaries_new(struct writer *writer);
void summaries_free(struct summaries *summaries);

// For each kind that was examined in `span`: the mean number of threads in it, or for stw its
// share.
void summaries_put(struct summaries *summaries, const struct summary *summary, struct span span);
