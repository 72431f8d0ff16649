// The sections `timeline` and `flames`: the data behind plots and the report's pictures, of a
// bounded size however long the recording. docs/reports.md describes their JSON.
#pragma once

#include "analyzers/pictures/sketch.h"
#include "tools/render/values.h"

// Of the part of the process's time that lies in `span`; null if there is none. `landmarks` are the
// spans (struct span) that a reader will look at, most important first.
json_t *pictures_timeline(struct analysis *analysis, struct span span, const GArray *landmarks,
                          struct sketch_limits limits);

// Null if no stack has any time.
json_t *pictures_flames(struct analysis *analysis, const GArray *landmarks);

// Adds both sections and `load`, as the report needs them, to a document that has the others.
void pictures_add(json_t *document, struct analysis *analysis);
