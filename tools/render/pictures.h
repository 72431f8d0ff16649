// The sections `timeline` and `flames`: the data behind plots and the report's pictures, of a
// bounded size however long the recording. docs/reports.md describes their JSON.
#pragma once

#include "analyzers/pictures/sketch.h"
#include "tools/render/values.h"

// The spans that a document's sections point to, most important first: a new GArray of struct span.
GArray *pictures_landmarks(const json_t *document);

// Of the part of the process's time that lies in `span`; null if there is none.
json_t *pictures_timeline(struct analysis *analysis, struct span span, const GArray *landmarks,
                          struct sketch_limits limits);

// Null if no stack has any time.
json_t *pictures_flames(struct analysis *analysis, const GArray *landmarks);

// Adds both sections and `load`, as the report needs them, to a document that has the others.
void pictures_add(json_t *document, struct analysis *analysis);
